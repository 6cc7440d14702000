package dbsync

import (
	"context"
	"errors"
	"fmt"

	"github.com/sqlsync-io/sqlsync/connection"
	"github.com/sqlsync-io/sqlsync/dbsync/internal/target"
)

// sessions holds the connections to the target: one for the stream, and more during a copy.
type sessions struct {
	db         target.Database
	connection *connection.Connection
	main       target.Session
	// idle has a place for each session that may write at once. It is nil until it is opened.
	idle chan target.Session
	// turn is full while a transaction is open on a target that takes one writer at a time.
	turn chan struct{}
}

// takingTurns is a session that waits for its turn. A SQLite file's own lock is not fair, so a
// stage would keep the stream from ever writing.
type takingTurns struct {
	target.Session
	turn chan struct{}
	has  bool
}

func (t *takingTurns) Begin(ctx context.Context) (err error) {
	if !t.has {
		select {
		case t.turn <- struct{}{}:
			t.has = true
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	if err = t.Session.Begin(ctx); err != nil {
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

// share returns the turn, for other sessions on the same target.
func (s *sessions) share() chan struct{} {
	if s.turn == nil {
		s.turn = make(chan struct{}, 1)
	}
	return s.turn
}

func (s *sessions) open(ctx context.Context) (target.Session, error) {
	session, err := s.db.Connect(ctx)
	if err != nil || s.db.Writers() > 1 {
		return session, err
	}
	return &takingTurns{Session: session, turn: s.share()}, nil
}

// serverError is an error that a session returned, as opposed to one that sqlsync found.
type serverError struct {
	error
	failure target.Failure
}

func (e *serverError) Unwrap() error { return e.error }

// classify wraps the error of a call on a session, and leaves nil alone.
func classify(db target.Database, err error) error {
	if err == nil {
		return nil
	}
	return &serverError{err, db.Classify(err)}
}

// failed reports whether the error came from a session, with the given meaning.
func failed(err error, failure target.Failure) bool {
	e, ok := errors.AsType[*serverError](err)
	return ok && e.failure == failure
}

// connect replaces all sessions with a new main one.
func (s *sessions) connect(ctx context.Context) error {
	s.close()
	main, err := s.open(ctx)
	if err != nil {
		return s.connection.Failed(fmt.Errorf("target: %w", err))
	}
	s.connection.Connected()
	s.main, s.idle = main, make(chan target.Session, s.db.Writers())
	s.idle <- main
	for len(s.idle) < cap(s.idle) {
		s.idle <- nil
	}
	return nil
}

// with lends a session to work, waiting if all are busy. Any goroutine may call it.
func (s *sessions) with(ctx context.Context, work func(target.Session) error) (err error) {
	session := <-s.idle
	defer func() { s.idle <- session }()
	if session == nil {
		if session, err = s.open(ctx); err != nil {
			session = nil
			return fmt.Errorf("target: %w", err)
		}
	}
	if session.Server().Identity != s.main.Server().Identity {
		return errors.New("the target has restarted or failed over since its checkpoint was claimed")
	}
	return work(session)
}

// explain notes a lost connection, and says so in the error.
func (s *sessions) explain(ctx context.Context, err error) error {
	if ctx.Err() == nil && failed(err, target.Lost) {
		return s.connection.Failed(fmt.Errorf("lost the connection to the target %s: %w", s.db.Address(), err))
	}
	return err
}

func (s *sessions) close() {
	for len(s.idle) > 0 {
		if session := <-s.idle; session != nil {
			_ = session.Close() // nothing that matters is unsent
		}
	}
	s.main, s.idle = nil, nil
}
