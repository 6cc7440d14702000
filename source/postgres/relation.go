package postgres

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/sqlsync-io/sqlsync/connection"
	"github.com/sqlsync-io/sqlsync/event"
	pg "github.com/sqlsync-io/sqlsync/internal/dialect/postgres"
)

// relation is a table or partition as the log describes it.
type relation struct {
	oid      uint32
	name     event.TableName
	identity string
	columns  []loggedColumn

	// bound is set once table and the columns' places agree with the ledger.
	bound bool
	table *event.Table // nil if it is not captured
}

type loggedColumn struct {
	name       string
	ref        pg.TypeRef
	inIdentity bool
	place      int // in the table, whose order a partition need not share
}

func readRelation(c *cursor) *relation {
	r := &relation{oid: c.uint32(), name: event.TableName{Schema: c.string(), Name: c.string()}, identity: string(c.take(1))}
	for count := c.uint16(); count > 0 && !c.bad; count-- {
		r.columns = append(r.columns, loggedColumn{
			inIdentity: c.byte()&1 != 0, name: c.string(), ref: pg.TypeRef{OID: c.uint32(), Modifier: int32(c.uint32())},
		})
	}
	return r
}

// relation returns the relation that a change names, ready for use.
func (d *decoder) relation(ctx context.Context, oid uint32) (*relation, error) {
	r := d.relations[oid]
	if r == nil {
		return nil, errMalformed
	}
	if r.bound {
		return r, nil
	}
	return r, d.bind(ctx, r)
}

// followLedger takes up a ledger that has changed.
func (d *decoder) followLedger() {
	if d.ledger != d.session.ledger.Load() {
		d.unbindAll()
	}
}

// unbindAll makes each relation consult the ledger again.
func (d *decoder) unbindAll() {
	d.ledger = d.session.ledger.Load()
	clear(d.types)
	for _, r := range d.relations {
		r.bound = false
	}
}

func (d *decoder) bind(ctx context.Context, r *relation) error {
	holdsIt := func(t *table) bool { return t.member(r.oid) != nil }
	owner := d.ledger.at(d.txn.Position, holdsIt)
	if owner == nil {
		// The ledger must know a new partition before its rows go out, or its end could go unseen.
		if err := d.onceVisible(ctx, func(conn *pg.Conn) error { return d.session.inspect(ctx, conn) }); err != nil {
			return err
		}
		d.followLedger()
		owner = d.ledger.at(d.txn.Position, holdsIt)
	}
	r.bound, r.table = true, nil
	if owner == nil {
		d.session.warnings.say(fmt.Sprintf("passing over logged changes to %q, which is no longer selected, or no longer part of a selected table", r.name))
	}
	if owner == nil || !d.session.tables.Matches(owner.TableName) {
		return nil
	}
	if err := d.resolveTypes(ctx, r); err != nil {
		return err
	}
	// Partitions with one definition share one value.
	if defined := r.define(owner, d.types); !reflect.DeepEqual(defined, d.tables[owner.TableName]) {
		d.tables[owner.TableName] = defined
	}
	r.table = d.tables[owner.TableName]
	return nil
}

// define places the columns, and returns the definition under which the rows go out.
func (r *relation) define(owner *table, types map[pg.TypeRef]event.Type) *event.Table {
	ordered := make([]*loggedColumn, len(r.columns))
	for i := range r.columns {
		ordered[i] = &r.columns[i]
	}
	if owner.Members[0].OID != r.oid {
		rank := func(c *loggedColumn) uint {
			return uint(slices.IndexFunc(owner.Columns, func(known column) bool { return known.Name == c.name })) // unknown ones last
		}
		slices.SortStableFunc(ordered, func(a, b *loggedColumn) int { return cmp.Compare(rank(a), rank(b)) })
	}
	t := &event.Table{TableName: owner.TableName, Engine: event.Postgres}
	for place, c := range ordered {
		c.place = place
		t.Columns = append(t.Columns, event.Column{Name: c.name, Type: types[c.ref]})
		if c.inIdentity && (r.identity != identityFull || slices.Contains(owner.Key, c.name)) {
			t.Key = append(t.Key, place)
		}
	}
	if r.identity == identityFull && len(t.Key) != len(owner.Key) {
		t.Key = nil
	}
	return t
}

func (d *decoder) resolveTypes(ctx context.Context, r *relation) error {
	var missing []pg.TypeRef
	resolve := func(conn *pg.Conn) error {
		types, err := pg.ResolveTypes(ctx, conn, missing)
		for ref, t := range types {
			d.types[ref] = t
		}
		return err
	}
	// A type that is not found was dropped since, or its transaction is not yet visible.
	for _, with := range []func(context.Context, func(*pg.Conn) error) error{d.session.use, d.onceVisible} {
		missing = nil
		for _, c := range r.columns {
			if d.types[c.ref].Native == "" {
				missing = append(missing, c.ref)
			}
		}
		if missing == nil {
			break
		}
		if err := with(ctx, resolve); err != nil {
			return err
		}
	}
	return nil
}

// onceVisible runs work when the catalog shows what the current transaction did. A commit is in
// the log before that, for long if it waits for a synchronous standby.
func (d *decoder) onceVisible(ctx context.Context, work func(*pg.Conn) error) error {
	for {
		var pending bool
		err := d.session.use(ctx, func(conn *pg.Conn) error {
			err := conn.QueryRowContext(ctx, "SELECT EXISTS (SELECT FROM pg_locks WHERE transactionid = $1::xid AND mode = 'ExclusiveLock')", d.xid).Scan(&pending)
			if err != nil || pending {
				return err
			}
			return work(conn)
		})
		if err != nil || !pending {
			return err
		}
		if err := connection.Sleep(ctx, 50*time.Millisecond); err != nil {
			return err
		}
	}
}
