package sqlite

import (
	"cmp"
	"context"
	"unsafe"

	"modernc.org/libc"
	lib "modernc.org/sqlite/lib"

	"github.com/sqlsync-io/sqlsync/event"
)

// Statement takes and gives values by their storage class. It ends with its Conn at the latest.
type Statement struct {
	conn   *Conn
	handle uintptr
	// bound holds the bytes of the arguments, where SQLite can keep pointers to them, during a run.
	bound uintptr
}

// Prepare compiles one statement.
func (c *Conn) Prepare(query string) (*Statement, error) {
	s, e := &Statement{conn: c}, &c.engine
	return s, c.locked(func() error {
		text, err := libc.CString(query)
		if err != nil {
			return err
		}
		defer libc.Xfree(e.tls, text)
		const size = int(unsafe.Sizeof(s.handle))
		result := e.tls.Alloc(size)
		defer e.tls.Free(size)
		if err := e.explain(lib.Xsqlite3_prepare_v2(e.tls, e.db, text, -1, result, 0)); err != nil {
			return err
		}
		s.handle, e.statements[s] = libc.AtomicLoadPUintptr(result), true
		return nil
	})
}

// Close frees the statement.
func (s *Statement) Close() {
	_ = s.conn.locked(func() error { // a closed connection frees it
		s.finalize()
		return nil
	})
}

func (s *Statement) finalize() {
	e := &s.conn.engine
	_ = s.reset()
	lib.Xsqlite3_finalize(e.tls, s.handle) // this repeats the last run's error at most
	s.handle = 0
	delete(e.statements, s)
}

// reset ends a run, and returns its error. The next one binds all arguments anew.
func (s *Statement) reset() error {
	e := &s.conn.engine
	err := e.explain(lib.Xsqlite3_reset(e.tls, s.handle))
	if s.bound != 0 {
		lib.Xsqlite3_free(e.tls, s.bound)
		s.bound = 0
	}
	return err
}

// step reports whether there is another row.
func (s *Statement) step() (bool, error) {
	e := &s.conn.engine
	code := lib.Xsqlite3_step(e.tls, s.handle)
	if code == lib.SQLITE_ROW || code == lib.SQLITE_DONE {
		return code == lib.SQLITE_ROW, nil
	}
	return false, e.explain(code)
}

// Exec runs the statement to its end, and returns the number of rows that it changed.
func (s *Statement) Exec(args ...event.Value) (changed int, err error) {
	err = s.conn.locked(func() error {
		err := s.bind(args)
		for more := err == nil; more; {
			more, err = s.step()
		}
		changed = int(lib.Xsqlite3_changes64(s.conn.engine.tls, s.conn.engine.db))
		return cmp.Or(err, s.reset())
	})
	return changed, err
}

// Each passes on the rows of the result. A row is valid until each returns, which may use the connection.
func (s *Statement) Each(ctx context.Context, each func(event.Row) error, args ...event.Value) error {
	if ctx.Done() != nil {
		// The interrupt must not reach a later statement.
		interrupted := make(chan struct{})
		stop := context.AfterFunc(ctx, func() {
			s.conn.engine.interrupt()
			close(interrupted)
		})
		defer func() {
			if !stop() {
				<-interrupted
			}
		}()
	}
	var row event.Row
	more := true
	next := func() (err error) {
		if more, err = s.step(); more {
			row, err = s.appendRow(row[:0])
		}
		return err
	}
	err := s.conn.locked(func() error { return s.bind(args) })
	for err == nil && more {
		if err = ctx.Err(); err == nil {
			err = s.conn.locked(next)
		}
		if err == nil && more {
			err = each(row)
		}
	}
	if Code(err) == lib.SQLITE_INTERRUPT {
		err = cmp.Or(ctx.Err(), err)
	}
	return cmp.Or(err, s.conn.locked(s.reset))
}

// Each is Statement.Each for a statement that runs once. If that gives no rows, each may be nil.
func (c *Conn) Each(ctx context.Context, each func(event.Row) error, query string, args ...event.Value) error {
	s, err := c.Prepare(query)
	if err != nil {
		return err
	}
	defer s.Close()
	return s.Each(ctx, each, args...)
}
