package postgres

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/sqlsync-io/sqlsync/event"
	pg "github.com/sqlsync-io/sqlsync/internal/dialect/postgres"
	"github.com/sqlsync-io/sqlsync/source"
)

// advanceInterval is how often the sink hears of progress over log that holds nothing for it.
const advanceInterval = time.Second

// decoder turns the messages of pgoutput's protocol 1 into calls to a sink.
type decoder struct {
	session *session
	sink    source.Sink

	position   event.Position // all up to here has been read
	told       event.Position // and up to here the sink knows it
	unflushed  bool
	advancedAt time.Time

	txn     event.Transaction
	xid     uint32
	inTxn   bool
	begun   bool // the sink has been told of the transaction
	repeats bool // it was read before
	skipped bool // the application has marked it
	ours    bool // it holds a message of this stream

	// progress is how far schema changes have been reported, and state is the checkpoint's with it.
	progress progress
	state    []byte
	// passing holds the revisions that the transaction has reported.
	passing []*revision

	ledger    *ledger
	relations map[uint32]*relation
	tables    map[event.TableName]*event.Table
	types     map[pg.TypeRef]event.Type

	event         event.Event
	olds, news    []event.Value
	before, after event.Row
}

func newDecoder(s *session, sink source.Sink, from event.Position, reported progress) *decoder {
	return &decoder{
		session: s, sink: sink, position: from, told: from, progress: reported, state: s.stateWith(reported),
		relations: map[uint32]*relation{}, tables: map[event.TableName]*event.Table{}, types: map[pg.TypeRef]event.Type{},
	}
}

// decode handles one message, and keeps no part of it.
func (d *decoder) decode(ctx context.Context, data []byte) (err error) {
	c := cursor{rest: data}
	switch kind := c.byte(); kind {
	case 'B':
		d.txn = event.Transaction{Position: event.Position(c.uint64() + 1), CommitMicros: int64(c.uint64()) + epochMicros}
		d.xid, d.inTxn, d.repeats = c.uint32(), true, d.txn.Position <= d.position
		d.skipped = false
		d.followLedger()
	case 'C':
		err = d.commit()
	case 'R':
		r := readRelation(&c)
		d.relations[r.oid] = r
	case 'I', 'U', 'D':
		if !d.repeats && !d.skipped {
			err = d.change(ctx, kind, &c)
		}
	case 'T':
		if !d.repeats && !d.skipped {
			err = d.truncate(ctx, &c)
		}
	case 'M':
		if !d.repeats {
			err = d.message(ctx, &c)
		}
	case 'O', 'Y': // the names of origins and types
	default:
		c.bad = true
	}
	if err == nil && c.bad {
		return errMalformed
	}
	return err
}

func (d *decoder) add(e *event.Event) error {
	if !d.begun {
		d.begun = true
		d.sink.Begin(d.txn)
	}
	return d.sink.Add(e)
}

func (d *decoder) commit() error {
	begun, ours := d.begun, d.ours
	d.inTxn, d.begun, d.ours = false, false, false
	d.reach(d.txn.Position)
	if begun {
		if err := d.sink.Commit(d.state); err != nil {
			return err
		}
		d.told, d.unflushed = d.position, true
	}
	if !ours {
		return nil
	}
	if err := d.flush(true); err != nil || d.passing == nil {
		return err
	}
	passed := d.passing
	d.passing = nil
	return d.session.pass(passed, d.txn.Position)
}

// reach notes that every transaction up to the position has been sent.
func (d *decoder) reach(position event.Position) {
	if !d.inTxn && position > d.position {
		d.position = position
		d.session.logMoved.Ring()
	}
}

// flush has the sink write what it holds. Unless urgent, mere progress may wait.
func (d *decoder) flush(urgent bool) error {
	if !d.inTxn && (urgent || time.Since(d.advancedAt) >= advanceInterval) && (d.position > d.told || d.advancedAt.IsZero()) {
		if err := d.sink.Advance(source.Checkpoint{Position: d.position, State: d.state}); err != nil {
			return err
		}
		d.told, d.unflushed, d.advancedAt = d.position, true, time.Now()
	}
	if !d.unflushed {
		return nil
	}
	d.unflushed = false
	return d.sink.Flush()
}

func (d *decoder) change(ctx context.Context, kind byte, c *cursor) error {
	r, err := d.relation(ctx, c.uint32())
	if err != nil || r.table == nil {
		return err
	}
	e := &d.event
	*e = event.Event{Op: event.OpDelete, Table: r.table}
	tuple := c.byte()
	hasOld := tuple != 'N'
	if kind == 'I' && hasOld || kind == 'D' && !hasOld {
		return errMalformed
	}
	if hasOld {
		d.olds = r.readTuple(c, d.olds, tuple == 'K')
		if d.before, err = encodeRow(d.before[:0], r.table, d.olds); err != nil {
			return err
		}
		e.Before = d.before
	}
	if kind != 'D' {
		e.Op = event.OpInsert
		if kind == 'U' {
			e.Op = event.OpUpdate
		}
		if hasOld {
			c.byte()
		}
		d.news = r.readTuple(c, d.news, false)
		for i := 0; hasOld && i < len(d.news); i++ {
			if d.news[i].Class == event.Absent {
				d.news[i] = d.olds[i]
			}
		}
		if d.after, err = encodeRow(d.after[:0], r.table, d.news); err != nil {
			return err
		}
		e.After = d.after
		if r.labelled && !r.knowsLabels(d.news) {
			if err := d.learnLabels(ctx, r); err != nil || r.table == nil {
				return err
			}
			e.Table = r.table
		}
	}
	if c.bad {
		return errMalformed
	}
	return d.add(e)
}

// readTuple returns values in the table's order, as the server's text, reusing the room in values.
func (r *relation) readTuple(c *cursor, values []event.Value, keyOnly bool) []event.Value {
	values = slices.Grow(values[:0], len(r.columns))[:len(r.columns)]
	if int(c.uint16()) != len(values) {
		c.bad = true
	}
	for i := range r.columns {
		column := &r.columns[i]
		var v event.Value
		switch c.byte() {
		case 't':
			v = event.Value{Class: event.Plain, Data: c.counted()}
		case 'u':
			v.Class = event.Absent
		case 'n':
			if keyOnly && !column.inIdentity {
				v.Class = event.Absent
			}
		default:
			c.bad = true
		}
		values[column.place] = v
	}
	return values
}

func encodeRow(row event.Row, t *event.Table, values []event.Value) (_ event.Row, err error) {
	for i, v := range values {
		if v.Class != event.Plain || t.Columns[i].Type.Kind != event.KindBytes {
			row = row.Append(v)
		} else if row, err = appendBytea(row, v.Data); err != nil {
			return nil, err
		}
	}
	return row, nil
}

func (d *decoder) truncate(ctx context.Context, c *cursor) error {
	count := c.uint32()
	c.byte() // CASCADE and RESTART IDENTITY
	if int64(count)*4 > int64(len(c.rest)) {
		return errMalformed
	}
	emptied := map[uint32]bool{}
	var firsts []*relation // one for each table
	for range count {
		r, err := d.relation(ctx, c.uint32())
		if err != nil {
			return err
		}
		emptied[r.oid] = true
		if r.table != nil && !slices.ContainsFunc(firsts, func(first *relation) bool { return first.table.TableName == r.table.TableName }) {
			firsts = append(firsts, r)
		}
	}
	for _, r := range firsts {
		var err error
		if !r.owner.Members[0].holdsRows() && slices.ContainsFunc(r.owner.Members, func(m *member) bool {
			return m.holdsRows() && !emptied[m.OID] && !d.isLater(m)
		}) {
			err = d.report(r.table.TableName, event.Alteration{Cause: "had some of its partitions truncated", Recopy: true})
		} else {
			err = d.add(&event.Event{Op: event.OpTruncate, Table: r.table})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// isLater reports whether a partition came to be after the current transaction.
func (d *decoder) isLater(m *member) bool {
	return m.Since > d.txn.Position && int32(m.Link-d.xid) > 0 && d.relations[m.OID] == nil
}

// message handles an application's mark, and this stream's own messages. Any user can write one,
// so others are passed over.
func (d *decoder) message(ctx context.Context, c *cursor) error {
	transactional := c.byte()&1 != 0
	c.uint64()
	prefix := c.string()
	if trail := event.ParseTrail(prefix); transactional && !trail.IsZero() {
		d.txn.Trail = trail
	}
	if transactional && prefix == source.SkipMark {
		if d.begun && !d.skipped {
			d.session.warnings.say("a transaction was marked with " + source.SkipMark + " after it had changed rows, and those changes are delivered: make the mark its first statement")
		}
		d.skipped = true
	}
	var m message
	if !transactional || prefix != d.session.name || json.Unmarshal(c.counted(), &m) != nil || m.Version != messageVersion {
		return nil
	}
	d.ours = true
	if err := d.passRevisions(ctx, m.Revision); err != nil {
		return err
	}
	for _, name := range m.GivenUp {
		if err := d.report(name, event.Alteration{Cause: source.GivenUp, Recopy: true}); err != nil {
			return err
		}
	}
	return nil
}
