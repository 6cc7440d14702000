package dialect

import (
	"sync"
	"time"
)

// spareFor is how long a spare connection stays open.
const spareFor = 2 * time.Second

// Spare keeps a connection open for a call that may soon follow. It is safe for concurrent use.
type Spare[Conn any] struct {
	mu     sync.Mutex
	conn   Conn
	expiry *time.Timer
}

// Take returns the connection, or the zero value if there is none.
func (s *Spare[Conn]) Take() (conn Conn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.expiry == nil || !s.expiry.Stop() {
		return conn
	}
	return s.conn
}

// Keep makes a connection the spare one, until it is taken or hung up. One that it displaces still expires.
func (s *Spare[Conn]) Keep(conn Conn, hangUp func(Conn)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.conn, s.expiry = conn, time.AfterFunc(spareFor, func() { hangUp(conn) })
}
