package postgres

import (
	"cmp"
	"context"
	"fmt"
	"maps"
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

	// confirmed is set once the ledger is known to account for this description.
	confirmed bool
	// numbers gives the columns' numbers in the table, once they are proved.
	numbers []int16
	// learnedAt is the last transaction for which labels were looked up.
	learnedAt event.Position

	// bound is set once the fields below it, and the columns' places, agree with the ledger.
	bound    bool
	table    *event.Table // nil if it is not captured
	owner    *table
	labelled bool // some column has labels
}

type loggedColumn struct {
	name       string
	ref        pg.TypeRef
	inIdentity bool
	place      int // in the table, whose order a partition need not share
	labels     map[string]bool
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
	for _, r := range d.relations {
		r.bound = false
	}
}

func (d *decoder) bind(ctx context.Context, r *relation) error {
	if !r.confirmed {
		if err := d.confirm(ctx, r); err != nil {
			return err
		}
		r.confirmed = true
	}
	return d.rebind(ctx, r, false)
}

// rebind reports what must come before a row of the relation, and defines its table.
func (d *decoder) rebind(ctx context.Context, r *relation, newLabel bool) error {
	r.bound, r.table = true, nil
	h := d.ledger.history(r.oid, d.xid, d.progress)
	if h == nil {
		d.session.warnings.say(fmt.Sprintf("passing over logged changes to %q, which is no longer selected, or no longer part of a selected table", r.name))
	}
	if h == nil || !d.session.tables.Matches(h.base.TableName) {
		return nil
	}
	types, err := d.typesOf(ctx, r, h)
	if err != nil {
		return err
	}
	step := d.nextStep(r, h, types, newLabel)
	if step != nil {
		h.told, h.toldOf = step.told, h.last()
	}
	// Partitions with one definition share one value.
	name := h.base.TableName
	if defined := r.define(name, h.reported(), types); !reflect.DeepEqual(defined, d.tables[name]) {
		d.tables[name] = defined
	}
	r.table, r.owner = d.tables[name], h.latest()
	if step == nil {
		return nil
	}
	return d.takeStep(r, h, step)
}

// define places the columns, and returns the definition under which the rows go out.
func (r *relation) define(name event.TableName, owner *table, types typeSet) *event.Table {
	numbers := r.numbers
	if numbers == nil {
		numbers = owner.numbersOf(r.names())
	}
	order := make([]int, len(r.columns))
	for i := range order {
		order[i] = i
	}
	if owner.oid() != r.oid {
		slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(uint16(numbers[a]-1), uint16(numbers[b]-1)) }) // unknown ones last
	}
	t, key := &event.Table{TableName: name, Engine: event.Postgres}, owner.keyNumbers()
	r.labelled = false
	for place, i := range order {
		c := &r.columns[i]
		c.place, c.labels = place, nil
		defined := event.Column{Name: c.name, Type: types[c.ref]}
		if known := owner.column(numbers[i]); known != nil && known.Custom != nil && known.ref() == c.ref {
			defined.Type, c.labels = *known.Custom, known.labelSet()
		}
		t.Columns, r.labelled = append(t.Columns, defined), r.labelled || c.labels != nil
		if c.inIdentity && (r.identity != identityFull || slices.Contains(key, numbers[i])) {
			t.Key = append(t.Key, place)
		}
	}
	if r.identity == identityFull && len(t.Key) != len(key) {
		t.Key = nil
	}
	return t
}

func (r *relation) names() []string {
	names := make([]string, len(r.columns))
	for i, c := range r.columns {
		names[i] = c.name
	}
	return names
}

type typeSet map[pg.TypeRef]event.Type

// typesOf returns the types that a relation's columns have, and had or will have in its history.
func (d *decoder) typesOf(ctx context.Context, r *relation, h *history) (typeSet, error) {
	types, wanted := typeSet{}, make([]pg.TypeRef, len(r.columns))
	for i, c := range r.columns {
		wanted[i] = c.ref
	}
	for _, version := range h.versions() {
		for _, c := range version.Columns {
			if wanted = append(wanted, c.ref()); c.Custom != nil {
				types[c.ref()] = *c.Custom
			}
		}
	}
	wanted = slices.DeleteFunc(wanted, func(ref pg.TypeRef) bool { return types[ref].Kind != "" })
	if missing := slices.DeleteFunc(slices.Clone(wanted), func(ref pg.TypeRef) bool { return d.types[ref].Kind != "" }); len(missing) > 0 {
		if err := d.session.use(ctx, func(conn *pg.Conn) error {
			resolved, err := pg.ResolveTypes(ctx, conn, missing)
			maps.Copy(d.types, resolved)
			return err
		}); err != nil {
			return nil, err
		}
	}
	for _, ref := range wanted {
		types[ref] = d.types[ref]
	}
	return types, nil
}

// confirm makes sure that the ledger knows of whatever changed a relation before this transaction.
// The same names and types may stand for other columns, and a new partition's end could go unseen.
func (d *decoder) confirm(ctx context.Context, r *relation) error {
	return d.awaitLedger(ctx, func(conn *pg.Conn) (bool, error) {
		m := d.session.ledger.Load().owner(r.oid).member(r.oid)
		if m == nil {
			return false, nil
		}
		return stampsHold(ctx, conn, []*member{m})
	})
}

// awaitLedger takes up a ledger that was made once the catalog showed what this transaction did, or
// one that suffices. A commit is in the log before that, for long if it waits for a synchronous standby.
func (d *decoder) awaitLedger(ctx context.Context, suffices func(*pg.Conn) (bool, error)) error {
	s := d.session
	defer d.followLedger()
	for !s.seen.Load().sees(d.xid) {
		var done bool
		err := s.use(ctx, func(conn *pg.Conn) (err error) {
			var now visibility
			if err := conn.QueryRowContext(ctx, "SELECT pg_current_snapshot()").Scan(&now); err != nil || !now.sees(d.xid) {
				return err
			}
			if suffices != nil {
				if done, err = suffices(conn); done || err != nil {
					return err
				}
			}
			done = true
			return s.inspect(ctx, conn)
		})
		if isBusy(err) {
			s.warnings.say("the stream waits, since " + err.Error())
		} else if err != nil || done {
			return err
		}
		if err := connection.Sleep(ctx, 50*time.Millisecond); err != nil {
			return err
		}
	}
	return nil
}
