package sqlite

import (
	"context"
	"errors"
	"sync"

	"github.com/sqlsync-io/sqlsync/internal/dialect/sqlite"
)

// spare keeps a second connection while capture runs, since each new one parses all the triggers.
type spare struct {
	mu      sync.Mutex
	conn    *sqlite.Conn
	keeping bool
}

func (s *spare) open() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.keeping = true
}

func (s *spare) close() error {
	s.mu.Lock()
	s.keeping = false
	s.mu.Unlock()
	if conn := s.take(); conn != nil {
		return conn.Close()
	}
	return nil
}

func (s *spare) take() (conn *sqlite.Conn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	conn, s.conn = s.conn, nil
	return conn
}

// keep reports whether it has taken the connection.
func (s *spare) keep(conn *sqlite.Conn) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.keeping && s.conn == nil {
		s.conn = conn
	}
	return s.conn == conn
}

// connected runs work on a connection that nothing else is using. Like all of the connector's, it may
// lack the triggers: the tables that it writes have none.
func (c *Connector) connected(ctx context.Context, work func(*sqlite.Conn) error) (err error) {
	conn := c.spare.take()
	if conn != nil && conn.CheckFile() != nil {
		_, conn = conn.Close(), nil // its file is gone
	}
	if conn == nil {
		if conn, err = sqlite.Open(ctx, c.path); err != nil {
			return err
		}
	}
	if err = conn.SkimSchema(ctx); err == nil {
		err = work(conn)
	}
	if err == nil && c.spare.keep(conn) {
		return nil
	}
	return errors.Join(err, conn.Close())
}
