package postgres

import (
	"log/slog"
	"testing"

	"github.com/sqlsync-io/sqlsync/event"
	pg "github.com/sqlsync-io/sqlsync/internal/dialect/postgres"
	"github.com/sqlsync-io/sqlsync/source"
)

// wholeEvents is a sink that fails on an event which a listener could not read.
type wholeEvents struct {
	source.Sink
	t *testing.T
}

func (wholeEvents) Begin(event.Transaction) {}

func (s wholeEvents) Add(e *event.Event) error {
	fits := func(row event.Row) bool { return len(row.Values(nil)) == len(e.Table.Columns) }
	whole := map[event.Op]bool{event.OpTruncate: true, event.OpSchemaChange: true}
	if e.Op != event.OpSchemaChange {
		whole[event.OpInsert] = e.Before == nil && fits(e.After)
		whole[event.OpUpdate] = (e.Before == nil || fits(e.Before)) && fits(e.After)
		whole[event.OpDelete] = fits(e.Before) && e.After == nil
	}
	if !whole[e.Op] {
		s.t.Errorf("%c of %d columns has the rows %q and %q", e.Op, len(e.Table.Columns), e.Before, e.After)
	}
	return nil
}

func FuzzDecoder(f *testing.F) {
	const (
		oid      = "\x00\x00\x00\x07"
		modifier = "\xff\xff\xff\xff"
		bytea    = 17
		relation = oid + "public\x00t\x00d\x00\x02" + "\x01id\x00\x00\x00\x00\x17" + modifier + "\x00b\x00\x00\x00\x00\x11" + modifier
		tuple    = "\x00\x02t\x00\x00\x00\x011t\x00\x00\x00\x04\\x00"
	)
	for _, message := range []string{
		"I" + oid + "N" + tuple,
		"U" + oid + "O" + tuple + "N\x00\x02t\x00\x00\x00\x012u",
		"D" + oid + "K\x00\x02t\x00\x00\x00\x011n",
		"T\x00\x00\x00\x01\x00" + oid,
		"M\x01\x00\x00\x00\x00\x00\x00\x00\x00sqlsync_ab\x00\x00\x00\x00\x0d{\"version\":1}",
	} {
		f.Add([]byte(relation), []byte(message))
	}
	f.Add([]byte(relation), []byte("D"+oid+"N"+tuple))           // a delete without its row
	f.Add([]byte(relation), []byte("I"+oid+"K"+tuple+"N"+tuple)) // an insert with an old one
	f.Add([]byte{}, []byte("T\xff\xff\xff\xff"))                 // billions of tables that are not there
	f.Fuzz(func(t *testing.T, description, message []byte) {
		r := readRelation(&cursor{rest: description})
		owner := &table{TableName: r.name, Members: []*member{{OID: r.oid, File: 1}}}
		types := map[pg.TypeRef]event.Type{{OID: bytea, Modifier: -1}: {Kind: event.KindBytes}}
		r.table, r.owner, r.bound = r.define(r.name, owner, types), owner, true
		s := &session{Connector: &Connector{name: "sqlsync_ab", warnings: warnings{log: slog.New(slog.DiscardHandler)}}}
		s.ledger.Store(&ledger{Tables: []*table{owner}})
		s.seen.Store(&visibility{Max: 1})
		d := newDecoder(s, wholeEvents{t: t}, 0, progress{})
		d.relations[r.oid], d.ledger = r, s.ledger.Load()
		_ = d.decode(t.Context(), message) // it may refuse the message
	})
}
