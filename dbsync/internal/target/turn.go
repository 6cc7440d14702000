package target

import "context"

// Turn lets sessions write to one SQLite file in turn. The file's own lock is not fair, so a copy
// would keep the stream from ever writing. It is full while a transaction is open.
type Turn chan struct{}

// NewTurn returns one that is free.
func NewTurn() Turn { return make(Turn, 1) }

// Taking returns a session that holds the turn for each of its transactions.
func (t Turn) Taking(session Session) Session { return &takingTurns{Session: session, turn: t} }

type takingTurns struct {
	Session
	turn Turn
	has  bool
}

func (t *takingTurns) Begin(ctx context.Context) error {
	if !t.has {
		select {
		case t.turn <- struct{}{}:
			t.has = true
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	err := t.Session.Begin(ctx)
	if err != nil {
		t.yield()
	}
	return err
}

func (t *takingTurns) yield() {
	if t.has {
		t.has = false
		<-t.turn
	}
}

func (t *takingTurns) Commit(ctx context.Context) error {
	defer t.yield()
	return t.Session.Commit(ctx)
}

func (t *takingTurns) Rollback(ctx context.Context) error {
	defer t.yield()
	return t.Session.Rollback(ctx)
}

func (t *takingTurns) Close() error {
	defer t.yield()
	return t.Session.Close()
}
