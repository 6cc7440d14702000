package sqlite

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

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
		if err := c.reconcile(ctx, conn); err != nil {
			return err
		}
	}
}

func expectSchema(ctx context.Context, conn *sqlite.Conn, expected int64) error {
	version, err := conn.SchemaVersion(ctx)
	if err == nil && version != expected {
		return errSchemaMoved
	}
	return err
}

// writeVerified is readVerified for a write transaction.
func (c *Connector) writeVerified(ctx context.Context, conn *sqlite.Conn, work func() error) error {
	for {
		err := c.withReached(func(reached *anchor) error {
			return c.readVerified(ctx, conn, func(int64) error { return c.proveOwnFile(ctx, conn, reached) })
		})
		if err == nil {
			err = c.whileRunning(func() error {
				return writing(ctx, conn, lockPatience, func() error {
					if err := expectSchema(ctx, conn, c.verified.Load()); err != nil {
						return err
					}
					return work()
				})
			})
		}
		if !errors.Is(err, errSchemaMoved) {
			return err
		}
	}
}

func (c *Connector) whileRunning(work func() error) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.sink == nil {
		return errNotRunning
	}
	return work()
}

// reconcile makes the triggers fit the schema, and tells the sink what is captured.
func (c *Connector) reconcile(ctx context.Context, conn *sqlite.Conn) error {
	return c.whileRunning(func() error {
		for {
			if err := c.tryReconcile(ctx, conn); !errors.Is(err, errSchemaMoved) {
				return err
			}
		}
	})
}

// tryReconcile plans and talks to the sink without the write lock, to hold that briefly.
func (c *Connector) tryReconcile(ctx context.Context, conn *sqlite.Conn) error {
	var p plan
	var head int64
	err := c.withReached(func(reached *anchor) error {
		return reading(ctx, conn, func() (err error) {
			if p, err = c.survey(ctx, conn, reached); err == nil {
				head, err = c.head(ctx, conn)
			}
			return err
		})
	})
	// The sink must know of a break before the evidence is gone.
	if c.renames = p.renames; err == nil && slices.ContainsFunc(p.tables, func(r *refit) bool { return r.broken || r.layout == nil }) {
		err = c.announce(p.unbroken, head)
	}
	if err == nil && (len(p.tables) > 0 || p.census != p.fitted) {
		err = writing(ctx, conn, lockPatience, func() (err error) {
			if err := c.apply(ctx, conn, &p); err != nil {
				return err
			}
			head, err = c.head(ctx, conn)
			return err
		})
	}
	if err != nil {
		return err
	}
	c.logRefits(p.tables)
	c.renames = p.renames
	if err := c.announce(p.selected, head); err != nil {
		return err
	}
	c.verified.Store(p.census.Version)
	return nil
}

func (c *Connector) logRefits(tables []*refit) {
	if len(tables)*triggersPerTable > sqlite.FewTriggers {
		c.log.Info("fitted the capture triggers of many tables on the source", "tables", len(tables))
		return
	}
	for _, r := range tables {
		switch {
		case r.next == nil:
			c.log.Info("removed a table's capture triggers from the source", "table", r.layout.Table.Name)
		case r.layout == nil:
			c.log.Info("added capture triggers to a table on the source", "table", r.next.Name)
		default:
			c.log.Info("renewed a table's capture triggers on the source", "table", r.next.Name)
		}
	}
}

// apply carries out a plan, and moves its census past its own changes.
func (c *Connector) apply(ctx context.Context, conn *sqlite.Conn, p *plan) (err error) {
	if err := expectSchema(ctx, conn, p.census.Version); err != nil {
		return err
	}
	// Renames come first, since other tables' foreign keys have the new names.
	slices.SortStableFunc(p.tables, func(a, b *refit) int { return cmp.Compare(b.newName(), a.newName()) })
	if len(p.tables) > 0 && p.tables[0].newName() != "" {
		// Listeners follow a rename only in a transaction that has no rows under the old name.
		if _, err := c.note(ctx, conn, opMarker); err != nil {
			return err
		}
	}
	var old []object
	for _, r := range p.tables {
		old = append(old, r.triggers...)
	}
	if err := dropTriggers(ctx, conn, old); err != nil {
		return fmt.Errorf("remove sqlsync's triggers: %w", err)
	}
	var installed []installation
	for _, r := range p.tables {
		next, err := c.refit(ctx, conn, p, r)
		if err != nil {
			return err
		} else if next != nil {
			installed = append(installed, installation{r.next, triggersFor(c.names, next.id, r.next)})
		}
	}
	if err := install(ctx, conn, installed); err != nil {
		return err
	}
	if len(p.tables) > 0 {
		if p.census, err = takeCensus(ctx, conn); err != nil {
			return err
		}
	}
	return c.saveCensus(ctx, conn, p.census)
}

// refit records the end of a table's layout and the start of the next, which it returns, if there is one.
func (c *Connector) refit(ctx context.Context, conn *sqlite.Conn, p *plan, r *refit) (next *layout, err error) {
	if r.layout != nil {
		if err := c.retire(ctx, conn, p, r); err != nil {
			return nil, fmt.Errorf("record the changes to table %q: %w", r.layout.Table.Name, err)
		}
	}
	if r.next == nil {
		return nil, nil
	}
	if next, err = c.addLayout(ctx, conn, r.next); err == nil && r.report != nil && !r.report.Whole && len(r.report.Added) > 0 {
		err = c.refill(ctx, conn, p, r, next)
	}
	return next, err
}

func (c *Connector) retire(ctx context.Context, conn *sqlite.Conn, p *plan, r *refit) error {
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

func (c *Connector) addLayout(ctx context.Context, conn *sqlite.Conn, d *sqlite.Definition) (*layout, error) {
	l, err := layoutOf(d)
	if err != nil {
		return nil, err
	}
	text, err := json.Marshal(l)
	if err != nil {
		return nil, err
	}
	if l.id, err = c.note(ctx, conn, opInstall); err != nil {
		return nil, err
	}
	_, err = conn.ExecContext(ctx, "INSERT INTO "+c.names.layouts+" (id, layout) VALUES (?, ?)", l.id, string(text))
	return l, err
}
