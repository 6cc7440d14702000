package sqlite

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/sqlsync-io/sqlsync/connection"
	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/dialect/sqlite"
)

var (
	errSchemaMoved = errors.New("the schema has changed")
	errNotRunning  = errors.New("capture of the source is not running")
)

// readVerified runs work in a read transaction in which the triggers are known to fit the schema.
// So no change is handed on before the schema changes that came ahead of it are in the log too.
func (c *Connector) readVerified(ctx context.Context, conn *sqlite.Conn, work func() error) error {
	for {
		err := reading(ctx, conn, func() error {
			if err := expectSchema(ctx, conn, c.verified.Load()); err != nil {
				return err
			}
			return work()
		})
		if !errors.Is(err, errSchemaMoved) {
			return err
		}
		if err := c.reconcile(ctx, conn, nil); err != nil {
			return err
		}
	}
}

func expectSchema(ctx context.Context, conn *sqlite.Conn, expected int64) error {
	version, err := schemaVersion(ctx, conn)
	if err == nil && version != expected {
		return errSchemaMoved
	}
	return err
}

// reconcile makes the triggers fit the schema, and tells the sink what is captured. If whileLocked
// is not nil, it runs afterwards in the same write transaction.
func (c *Connector) reconcile(ctx context.Context, conn *sqlite.Conn, whileLocked func() error) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.sink == nil {
		return errNotRunning
	}
	for {
		if err := c.tryReconcile(ctx, conn, whileLocked); !errors.Is(err, errSchemaMoved) {
			return err
		}
	}
}

// tryReconcile plans and talks to the sink without the write lock, to hold that briefly.
func (c *Connector) tryReconcile(ctx context.Context, conn *sqlite.Conn, whileLocked func() error) error {
	var p plan
	var head int64
	err := reading(ctx, conn, func() (err error) {
		if p, err = c.survey(ctx, conn, c.reached.Load()); err == nil {
			head, err = c.head(ctx, conn)
		}
		return err
	})
	// The sink must know of a break before the evidence is gone.
	if err == nil && len(p.retire)+len(p.install) > 0 {
		err = c.announce(p.unbroken, head)
	}
	if err == nil && (len(p.retire)+len(p.install) > 0 || whileLocked != nil) {
		err = writing(ctx, conn, lockPatience, func() (err error) {
			if err := c.apply(ctx, conn, &p); err != nil {
				return err
			}
			if head, err = c.head(ctx, conn); err != nil || whileLocked == nil {
				return err
			}
			return whileLocked()
		})
	}
	if err != nil {
		return err
	}
	for _, r := range p.retire {
		c.log.Info("removed a table's capture triggers from the source", "table", r.layout.Table.Name)
	}
	for _, d := range p.install {
		c.log.Info("added capture triggers to a table on the source", "table", d.Name)
	}
	if err := c.announce(p.selected, head); err != nil {
		return err
	}
	c.verified.Store(p.version)
	return nil
}

func (c *Connector) announce(tables []event.TableName, since int64) error {
	if c.captured != nil && slices.Equal(c.captured, tables) {
		return nil
	}
	if err := c.sink.Capturing(tables, event.Position(since)); err != nil {
		return err
	}
	c.captured = append([]event.TableName{}, tables...)
	return nil
}

// apply carries out a plan, and moves its version past its own changes.
func (c *Connector) apply(ctx context.Context, conn *sqlite.Conn, p *plan) (err error) {
	if err := expectSchema(ctx, conn, p.version); err != nil {
		return err
	}
	for _, r := range p.retire {
		if err := c.retire(ctx, conn, r); err != nil {
			return fmt.Errorf("remove the triggers of table %q: %w", r.layout.Table.Name, err)
		}
	}
	for _, d := range p.install {
		if err := c.install(ctx, conn, d); err != nil {
			return fmt.Errorf("add triggers to table %q: %w", d.Name, err)
		}
	}
	p.version, err = schemaVersion(ctx, conn)
	return err
}

func (c *Connector) retire(ctx context.Context, conn *sqlite.Conn, r retirement) error {
	for _, o := range r.triggers {
		if err := o.drop(ctx, conn); err != nil {
			return err
		}
	}
	missed := r.cause != ""
	if r.ifWritten {
		err := conn.QueryRowContext(ctx, "SELECT EXISTS (SELECT 1 FROM "+c.names.changes+" WHERE seq > ? AND tbl = ?)",
			c.reached.Load().Seq, r.layout.id).Scan(&missed)
		if err != nil {
			return err
		}
	}
	name := r.layout.Table.TableName
	if missed {
		if _, err := c.note(ctx, conn, opSchemaChange, name.Name, r.cause); err != nil {
			return err
		}
	}
	// The layout of a named table is kept, to tell one that is gone from a mistyped name.
	_, err := conn.ExecContext(ctx, "UPDATE "+c.names.layouts+" SET retired = (SELECT max(seq) FROM "+c.names.changes+"), keep = ? WHERE id = ?",
		r.broken && c.config.Tables.Names(name), r.layout.id)
	return err
}

func (c *Connector) install(ctx context.Context, conn *sqlite.Conn, d *sqlite.Definition) error {
	l, err := layoutOf(d)
	if err != nil {
		return err
	}
	text, err := json.Marshal(l)
	if err != nil {
		return err
	}
	id, err := c.note(ctx, conn, opInstall)
	if err != nil {
		return err
	}
	if _, err := conn.ExecContext(ctx, "INSERT INTO "+c.names.layouts+" (id, layout) VALUES (?, ?)", id, string(text)); err != nil {
		return err
	}
	// This fails where the table needs a function or collation of the application's.
	compiledBefore := compileWrites(ctx, conn, d) == nil
	for _, t := range triggersFor(c.names, id, d) {
		if _, err := conn.ExecContext(ctx, t.statement); err != nil {
			return err
		}
	}
	if err := compileWrites(ctx, conn, d); err != nil && compiledBefore && sqlite.Code(err) != 0 {
		return connection.Rejected(fmt.Errorf("they would make the application's writes fail, so leave the table out: %w", err))
	}
	return ctx.Err()
}

// compileWrites finds mistakes in triggers, which SQLite looks for only when they are used.
func compileWrites(ctx context.Context, conn *sqlite.Conn, d *sqlite.Definition) error {
	table := quote.Name(d.Name)
	column := d.Columns[slices.IndexFunc(d.Columns, func(c event.Column) bool { return c.Generated == "" })]
	for _, query := range []string{
		"INSERT INTO " + table + " DEFAULT VALUES",
		"UPDATE " + table + " SET " + quote.Name(column.Name) + " = NULL",
		"DELETE FROM " + table,
	} {
		statement, err := conn.PrepareContext(ctx, query)
		if err == nil {
			err = statement.Close()
		}
		if err != nil {
			return err
		}
	}
	return nil
}
