package sqlite

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"reflect"
	"strconv"
	"sync"
	"unsafe"

	"modernc.org/libc"
	lib "modernc.org/sqlite/lib"

	"github.com/sqlsync-io/sqlsync/event"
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

// ValueError is an argument that SQLite cannot hold.
type ValueError struct {
	// Place counts the arguments from zero.
	Place  int
	reason string
}

func (e *ValueError) Error() string { return ErrValue.Error() + ": " + e.reason }

func (*ValueError) Unwrap() error { return ErrValue }

func (s *Statement) bind(args []event.Value) error {
	e := &s.conn.engine
	if wanted := lib.Xsqlite3_bind_parameter_count(e.tls, s.handle); int(wanted) != len(args) {
		return fmt.Errorf("a statement with %d parameters got %d arguments", wanted, len(args))
	}
	size := 0
	for _, v := range args {
		if v.Class == event.Text || v.Class == event.Blob {
			size += len(v.Data) + 1 // an empty one needs an address too
		}
	}
	if size > 0 {
		if s.bound = lib.Xsqlite3_malloc64(e.tls, uint64(size)); s.bound == 0 {
			return e.explain(lib.SQLITE_NOMEM)
		}
	}
	free := s.bound
	for i, v := range args {
		var code int32
		switch place := int32(i + 1); v.Class {
		case event.Null:
			code = lib.Xsqlite3_bind_null(e.tls, s.handle, place)
		case event.Integer:
			n, err := strconv.ParseInt(string(v.Data), 10, 64)
			if err != nil {
				return &ValueError{i, "it is not a 64-bit integer"}
			}
			code = lib.Xsqlite3_bind_int64(e.tls, s.handle, place, n)
		case event.Real:
			f, err := strconv.ParseFloat(string(v.Data), 64)
			if err != nil || math.IsNaN(f) { // NaN would silently become NULL
				return &ValueError{i, "it is not a number"}
			}
			code = lib.Xsqlite3_bind_double(e.tls, s.handle, place, f)
		case event.Text, event.Blob:
			length := copy(libc.GoBytes(free, len(v.Data)), v.Data)
			if v.Class == event.Text {
				code = lib.Xsqlite3_bind_text64(e.tls, s.handle, place, free, uint64(length), 0, lib.SQLITE_UTF8)
			} else {
				code = lib.Xsqlite3_bind_blob64(e.tls, s.handle, place, free, uint64(length), 0)
			}
			free += uintptr(length)
		default:
			return &ValueError{i, "it has no storage class"}
		}
		if code != lib.SQLITE_OK {
			return e.explain(code)
		}
	}
	return nil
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

func (s *Statement) appendRow(row event.Row) (event.Row, error) {
	e := &s.conn.engine
	var digits [32]byte
	for column := range lib.Xsqlite3_data_count(e.tls, s.handle) {
		switch value := lib.Xsqlite3_column_value(e.tls, s.handle, column); lib.Xsqlite3_value_type(e.tls, value) {
		case lib.SQLITE_NULL:
			row = row.AppendHeader(event.Null, 0)
		case lib.SQLITE_INTEGER:
			row = row.Append(event.Value{Class: event.Integer, Data: strconv.AppendInt(digits[:0], lib.Xsqlite3_value_int64(e.tls, value), 10)})
		case lib.SQLITE_FLOAT:
			row = row.Append(event.Value{Class: event.Real, Data: appendReal(digits[:0], lib.Xsqlite3_value_double(e.tls, value))})
		case lib.SQLITE_TEXT:
			start := lib.Xsqlite3_value_text(e.tls, value)
			if start == 0 {
				return row, e.explain(lib.SQLITE_NOMEM)
			}
			row = row.Append(event.Value{Class: event.Text, Data: libc.GoBytes(start, int(lib.Xsqlite3_value_bytes(e.tls, value)))})
		default:
			start, size := lib.Xsqlite3_value_blob(e.tls, value), int(lib.Xsqlite3_value_bytes(e.tls, value))
			if start == 0 && size > 0 {
				return row, e.explain(lib.SQLITE_NOMEM)
			}
			row = row.Append(event.Value{Class: event.Blob, Data: libc.GoBytes(start, size)})
		}
	}
	return row, nil
}
