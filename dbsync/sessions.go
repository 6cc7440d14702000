package dbsync

import (
	"context"
	"errors"
	"fmt"

	"github.com/sqlsync-io/sqlsync/connection"
	"github.com/sqlsync-io/sqlsync/dbsync/internal/target"
	"github.com/sqlsync-io/sqlsync/event"
)

// sessions holds the connections to the target: one for the stream, and more during a copy.
type sessions struct {
	db         target.Database
	connection *connection.Connection
	main       target.Session
	// idle has a place for each session that may write at once. It is nil until it is opened.
	idle chan target.Session
	// turn is set for a SQLite target, and ofStage if the sessions are those of a stage.
	turn    target.Turn
	ofStage bool
}

func (s *sessions) open(ctx context.Context) (target.Session, error) {
	session, err := s.db.Connect(ctx)
	if err != nil || session.Server().Engine != event.SQLite {
		return session, err
	}
	if s.turn == nil {
		s.turn = target.NewTurn()
	}
	return s.turn.Taking(session), nil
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
