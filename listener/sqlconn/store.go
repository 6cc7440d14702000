package sqlconn

import (
	"context"
	"database/sql"
	"errors"
	"fmt"

	"github.com/sqlsync-io/sqlsync/connection"
	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/listener"
)

const (
	// CheckpointTable has a row for each listener that keeps a Store in the database.
	CheckpointTable = event.OwnPrefix + "listener_checkpoints"

	checkpointFormat = 1
)

var errCheckpointMoved = errors.New("another node has claimed or moved this listener's checkpoint")

// Store is a DB that keeps the listener's checkpoint in the transactions that hold its effects.
// A listener that embeds it and writes through Apply gets each streamed event exactly once.
type Store struct {
	*DB
	name, stream string
	claim        listener.Claim
	stored       event.Position
	// ready is set from a Resume until a failure, and open while a transaction continues.
	ready, open bool
}

var _ listener.CheckpointOwner = (*Store)(nil)

// NewStore checks the URL, and connects to nothing.
func NewStore(params listener.Params, config Config) (*Store, error) {
	db, err := New(params, config)
	if err != nil {
		return nil, err
	}
	return &Store{DB: db, name: params.Name, stream: params.Stream}, nil
}

// Apply runs work, and moves the checkpoint past the batch, in one transaction. For a batch that
// continues, the transaction stays open for the next: until then, use the DB for nothing else.
func (s *Store) Apply(ctx context.Context, batch event.Batch, work func(tx *sql.Conn) error) error {
	if !s.ready || s.open && s.session == nil {
		return errors.New("the checkpoint is not claimed: Resume comes before the first batch, and after a failure")
	}
	s.ready = false
	if !s.open {
		if err := s.begin(ctx); err != nil {
			return err
		}
	}
	s.open = true
	err := s.proceed(ctx, func(tx *sql.Conn) error {
		if err := work(tx); err != nil || batch.Continues {
			return err
		}
		return s.advance(ctx, tx, batch)
	}, !batch.Continues)
	if err == nil {
		s.ready, s.open, s.stored = true, batch.Continues, max(s.stored, batch.Position)
	}
	return err
}

// advance is a compare-and-set, so that neither a former holder nor a restored database passes.
func (s *Store) advance(ctx context.Context, tx *sql.Conn, batch event.Batch) error {
	change := "epoch = epoch"
	if batch.Position > s.stored {
		change = fmt.Sprintf("reached = %d, proof = %s", int64(batch.Position), s.engine.Literal(batch.Proof))
	}
	return s.update(ctx, tx, change, fmt.Sprintf("reached = %d AND %s", int64(s.stored), s.heldBy(s.claim)))
}

func (s *Store) heldBy(claim listener.Claim) string {
	return fmt.Sprintf("epoch = %d AND holder = %s", claim.Epoch, s.engine.Literal(claim.Holder))
}

func (s *Store) update(ctx context.Context, tx *sql.Conn, change, condition string) error {
	result, err := tx.ExecContext(ctx, "UPDATE "+CheckpointTable+" SET "+change+" WHERE owner = "+s.engine.Literal(s.owner)+" AND "+condition)
	if err != nil {
		return err
	}
	if rows, err := result.RowsAffected(); err != nil || rows != 1 {
		return errors.Join(errCheckpointMoved, err)
	}
	return nil
}

// Resume implements listener.CheckpointOwner. It creates CheckpointTable if that is missing.
func (s *Store) Resume(ctx context.Context, claim listener.Claim) (at listener.Checkpoint, err error) {
	if s.open {
		_ = s.abandon(ctx, nil) // a connection that cannot roll back is replaced below
	}
	s.claim, s.ready, s.open = claim, false, false
	conn, err := s.Conn(ctx)
	if err != nil {
		return at, err
	}
	seen, err := s.read(ctx, conn)
	if err != nil {
		if seen, err = s.create(ctx, conn); err != nil {
			return at, fmt.Errorf("the table %s in %s: %w", CheckpointTable, s.engine.address, err)
		}
	}
	if err := s.refusal(seen); err != nil {
		return at, connection.Fatal(err)
	}
	// A session behind a dead socket would keep its locks for hours.
	if err := s.session.EndRivals(ctx); err != nil {
		return at, err
	}
	err = s.Transact(ctx, func(tx *sql.Conn) error {
		if err := s.take(ctx, tx, seen); err != nil {
			return err
		}
		// Taking the row waited for its lock, so any commit in doubt is decided.
		row, err := s.read(ctx, tx)
		if err == nil {
			at = listener.Checkpoint{Home: s.engine.address, Position: event.Position(row.reached), Proof: row.proof}
		}
		return err
	})
	s.ready, s.stored = err == nil, at.Position
	return at, err
}

type checkpointRow struct {
	format  int
	claim   listener.Claim
	reached int64
	proof   string
}

// read returns nil if the listener has no row.
func (s *Store) read(ctx context.Context, conn *sql.Conn) (*checkpointRow, error) {
	var row checkpointRow
	err := conn.QueryRowContext(ctx, "SELECT version, epoch, holder, reached, proof FROM "+CheckpointTable+" WHERE owner = "+s.engine.Literal(s.owner)).
		Scan(&row.format, &row.claim.Epoch, &row.claim.Holder, &row.reached, &row.proof)
	if errors.Is(err, sql.ErrNoRows) {
		return nil, nil
	}
	return &row, err
}

func (s *Store) create(ctx context.Context, conn *sql.Conn) (*checkpointRow, error) {
	_, err := conn.ExecContext(ctx, fmt.Sprintf(`CREATE TABLE IF NOT EXISTS %s (owner CHAR(16) PRIMARY KEY, stream %[2]s NOT NULL, listener %[2]s NOT NULL,
		version INTEGER NOT NULL, epoch BIGINT NOT NULL, holder %[2]s NOT NULL, reached BIGINT NOT NULL, proof %[2]s NOT NULL)%s`,
		CheckpointTable, s.engine.text, s.engine.tableOptions))
	if err != nil {
		return nil, err
	}
	return s.read(ctx, conn)
}

// refusal says why this node must leave the checkpoint alone, if it must.
func (s *Store) refusal(row *checkpointRow) error {
	switch {
	case row == nil && s.claim.Home != "" && s.claim.Home != s.engine.address:
		return fmt.Errorf("this listener keeps its checkpoint in %s, and %s has none: correct the URL, or give the listener another name", s.claim.Home, s.engine.address)
	case row == nil:
		return nil
	case row.format != checkpointFormat:
		return fmt.Errorf("the checkpoint in %s has format %d, which this sqlsync does not read: run the version that wrote it", s.engine.address, row.format)
	case row.claim.Epoch > s.claim.Epoch, row.claim.Epoch == s.claim.Epoch && row.claim.Holder != s.claim.Holder:
		return listener.SupersededError{Epoch: row.claim.Epoch}
	}
	return nil
}

// take claims the row, unless someone else has since it was seen.
func (s *Store) take(ctx context.Context, tx *sql.Conn, seen *checkpointRow) error {
	text := s.engine.Literal
	if seen != nil {
		return s.update(ctx, tx, fmt.Sprintf("epoch = %d, holder = %s", s.claim.Epoch, text(s.claim.Holder)), s.heldBy(seen.claim))
	}
	_, err := tx.ExecContext(ctx, fmt.Sprintf("INSERT INTO %s (owner, stream, listener, version, epoch, holder, reached, proof) VALUES (%s, %s, %s, %d, %d, %s, 0, '')",
		CheckpointTable, text(s.owner), text(s.stream), text(s.name), checkpointFormat, s.claim.Epoch, text(s.claim.Holder)))
	return err
}
