package sqlite

import (
	"cmp"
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
func (c *Connector) readVerified(ctx context.Context, conn *sqlite.Conn, work func(version int64) error) error {
	for {
		err := reading(ctx, conn, func() error {
			version := c.verified.Load()
			if err := expectSchema(ctx, conn, version); err != nil {
				return err
			}
			return work(version)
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
	if c.renames = p.renames; err == nil && slices.ContainsFunc(p.tables, func(r *refit) bool { return r.broken || r.layout == nil }) {
		err = c.announce(p.unbroken, head)
	}
	if err == nil && (len(p.tables) > 0 || p.census != p.fitted || whileLocked != nil) {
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
	for _, r := range p.tables {
		switch {
		case r.next == nil:
			c.log.Info("removed a table's capture triggers from the source", "table", r.layout.Table.Name)
		case r.layout == nil:
			c.log.Info("added capture triggers to a table on the source", "table", r.next.Name)
		default:
			c.log.Info("renewed a table's capture triggers on the source", "table", r.next.Name)
		}
	}
	c.renames = p.renames
	if err := c.announce(p.selected, head); err != nil {
		return err
	}
	c.verified.Store(p.census.Version)
	return nil
}

// apply carries out a plan, and moves its census past its own changes.
func (c *Connector) apply(ctx context.Context, conn *sqlite.Conn, p *plan) (err error) {
	if err := expectSchema(ctx, conn, p.census.Version); err != nil {
		return err
	}
	// Renames come first, since other tables' foreign keys have the new names.
	slices.SortStableFunc(p.tables, func(a, b *refit) int { return cmp.Compare(b.newName(), a.newName()) })
	for _, r := range p.tables {
		if err := c.refit(ctx, conn, p, r); err != nil {
			return err
		}
	}
	if len(p.tables) > 0 {
		if p.census, err = takeCensus(ctx, conn); err != nil {
			return err
		}
	}
	return c.saveCensus(ctx, conn, p.census)
}

func (c *Connector) refit(ctx context.Context, conn *sqlite.Conn, p *plan, r *refit) error {
	if r.layout == nil {
		_, err := c.install(ctx, conn, r.next)
		return err
	}
	if err := c.retire(ctx, conn, p, r); err != nil {
		return fmt.Errorf("remove the triggers of table %q: %w", r.layout.Table.Name, err)
	}
	if r.next == nil {
		return nil
	}
	next, err := c.install(ctx, conn, r.next)
	if err != nil || r.report == nil || r.report.Whole || len(r.report.Added) == 0 {
		return err
	}
	return c.refill(ctx, conn, p, r, next)
}

func (c *Connector) retire(ctx context.Context, conn *sqlite.Conn, p *plan, r *refit) error {
	for _, o := range r.triggers {
		if err := o.drop(ctx, conn); err != nil {
			return err
		}
	}
	if err := c.weighWrites(ctx, conn, p, r); err != nil {
		return err
	}
	l, name := r.layout, r.layout.Table.TableName
	if r.doubted {
		l.DoubtedAfter = p.read
	}
	if r.report != nil {
		seq, err := c.noteAlteration(ctx, conn, l, *r.report)
		if err != nil {
			return err
		}
		if l.RenamedTo = r.newName(); l.RenamedTo != "" {
			p.renames = append(p.renames, rename{name, r.next.TableName, seq})
		}
	}
	text, err := json.Marshal(l)
	if err != nil {
		return err
	}
	// The layout of a named table is kept, to tell one that is gone from a mistyped name.
	_, err = conn.ExecContext(ctx, "UPDATE "+c.names.layouts+" SET retired = (SELECT max(seq) FROM "+c.names.changes+"), keep = ?, layout = ? WHERE id = ?",
		(r.broken || l.RenamedTo != "") && c.config.Tables.Names(name), string(text), l.id)
	return err
}

func (c *Connector) noteAlteration(ctx context.Context, conn *sqlite.Conn, l *layout, a event.Alteration) (int64, error) {
	text, err := json.Marshal(a)
	if err != nil {
		return 0, err
	}
	return c.note(ctx, conn, opSchemaChange, l.Table.Name, a.Cause, string(text), l.id)
}

func (c *Connector) install(ctx context.Context, conn *sqlite.Conn, d *sqlite.Definition) (l *layout, err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("add triggers to table %q: %w", d.Name, err)
		}
	}()
	if l, err = layoutOf(d); err != nil {
		return nil, err
	}
	text, err := json.Marshal(l)
	if err != nil {
		return nil, err
	}
	if l.id, err = c.note(ctx, conn, opInstall); err != nil {
		return nil, err
	}
	if _, err := conn.ExecContext(ctx, "INSERT INTO "+c.names.layouts+" (id, layout) VALUES (?, ?)", l.id, string(text)); err != nil {
		return nil, err
	}
	// This fails where the table needs a function or collation of the application's.
	compiledBefore := compileWrites(ctx, conn, d) == nil
	for _, t := range triggersFor(c.names, l.id, d) {
		if _, err := conn.ExecContext(ctx, t.statement); err != nil {
			return nil, err
		}
	}
	if err := compileWrites(ctx, conn, d); err != nil && compiledBefore && sqlite.Code(err) != 0 {
		return nil, connection.Rejected(fmt.Errorf("they would make the application's writes fail, so leave the table out: %w", err))
	}
	return l, ctx.Err()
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
