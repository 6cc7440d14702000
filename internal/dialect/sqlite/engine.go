package sqlite

import (
	"errors"
	"fmt"
	"reflect"
	"sync"

	"modernc.org/libc"
	lib "modernc.org/sqlite/lib"
)

// Rows pass between SQLite and event.Row through SQLite's own interface. database/sql would allocate
// for each value, which takes longer than SQLite's work, and the driver would parse dates.

// engine is the SQLite connection behind a Conn. It is used only within Conn.locked.
type engine struct {
	tls        *libc.TLS
	statements map[*Statement]bool
	// mu keeps an interrupt from meeting the end of the connection, at which db becomes zero.
	mu sync.Mutex
	db uintptr
}

// attach finds the handle, for which the driver has no method.
func (e *engine) attach(driverConn any) error {
	handle := reflect.Indirect(reflect.ValueOf(driverConn)).FieldByName("db")
	if handle.Kind() != reflect.Uintptr {
		return errors.New("this version of modernc.org/sqlite hides its connection: build with the one that sqlsync's go.mod names")
	}
	e.db, e.tls, e.statements = uintptr(handle.Uint()), libc.NewTLS(), map[*Statement]bool{}
	return nil
}

// detach comes once the Conn refuses all work. SQLite keeps a connection until its last statement ends.
func (e *engine) detach() {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.db != 0 {
		for s := range e.statements {
			s.finalize()
		}
		e.tls.Close()
		e.db = 0
	}
}

func (e *engine) interrupt() {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.db != 0 {
		lib.Xsqlite3_interrupt(nil, e.db) // it only sets a flag
	}
}

// engineError reads like the driver's.
type engineError struct {
	text string
	code int
}

func (e *engineError) Error() string { return fmt.Sprintf("%s (%d)", e.text, e.code) }

// explain returns nil for SQLITE_OK.
func (e *engine) explain(code int32) error {
	if code == lib.SQLITE_OK {
		return nil
	}
	text := libc.GoString(lib.Xsqlite3_errstr(e.tls, code))
	if detail := libc.GoString(lib.Xsqlite3_errmsg(e.tls, e.db)); detail != text && code != lib.SQLITE_NOMEM {
		text += ": " + detail
	}
	return &engineError{text, int(code)}
}

// locked runs work while the connection is open, and nothing else uses it.
func (c *Conn) locked(work func() error) error { return c.Raw(func(any) error { return work() }) }
