package formats

import (
	"encoding/json"
	"maps"
	"os"
	"slices"
	"testing"

	"github.com/sqlsync-io/sqlsync/crypto"
	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/eventqueue"
	"github.com/sqlsync-io/sqlsync/internal/testdb"
	"github.com/sqlsync-io/sqlsync/internal/testnode"
)

// noteQueue notes all that the queue still owes to a listener, from a copy of it.
func (s *site) noteQueue() {
	dir, options := s.TempDir(), eventqueue.Options{}
	testdb.Must(s, os.CopyFS(dir, os.DirFS(s.path(queueDir))))
	if text, err := os.ReadFile(s.path(keyFile)); err == nil {
		keys, err := crypto.ParseKeyring(string(text))
		testdb.Must(s, err)
		options.Keys, options.Encrypt = keys.QueueKeys(), true
	}
	queue, err := eventqueue.Open(dir, options)
	testdb.Must(s, err)
	defer queue.Close()

	record, end := queue.Record(), queue.End()
	s.note("end %d, after %d blocks with %d events, chain %x, epoch %d, state %q", end.Position, end.Blocks, end.Events, end.Chain, queue.Epoch(), end.State)
	s.noteRecord(record)
	from := end.Position
	for _, name := range queue.Cursors() {
		from = min(from, record.Cursors[name].Position)
	}
	reader, err := queue.Read(from)
	testdb.Must(s, err)
	defer reader.Close()
	s.noteBlocks(reader.Next)
	for _, position := range queue.Parcels() {
		parcel, _ := queue.Parcel(position)
		s.note("parcel %d of %d events, committed at %d", position, parcel.Events, parcel.CommittedAt.UnixMicro())
		reader, err := queue.ReadParcel(position)
		testdb.Must(s, err)
		s.noteBlocks(reader.Next)
		reader.Close()
	}
}

func (s *site) noteRecord(r eventqueue.Record) {
	s.note("record %d.%d, %d rewinds, recovery points %q", r.Version.Epoch, r.Version.Changes, r.Rewinds, r.Points)
	if r.Captured != nil {
		s.note("captured since %v", r.Captured.Since)
	}
	for _, name := range slices.Sorted(maps.Keys(r.Cursors)) {
		c := r.Cursors[name]
		s.note("cursor %s at %d, home %q, tables %q, copied %v, views %q, stopped %t, %d rewinds to %d",
			name, c.Position, c.Home, c.Tables, c.Copied, c.Views, c.Stopped, c.Rewinds, c.RewoundTo)
		for _, d := range c.Doubts {
			s.note("doubt of %s after %d, at %d.%d: %q", d.Table, d.After, d.Position, d.Order, d.Change)
		}
	}
	for _, l := range r.Letters {
		s.note("letter %s of %s after %d, at %d, parked at %d: %s", l.ID(), l.Listener, l.After, l.Position, l.ParkedMillis, l.Cause)
	}
}

func (s *site) noteBlocks(next func() (event.Block, bool, error)) {
	var decoder event.Decoder
	var encoder event.JSONEncoder
	defined := map[string]bool{}
	for {
		block, ok, err := next()
		if testdb.Must(s, err); !ok {
			return
		}
		s.note("block after %d, reaching %d, continues %t", block.After(), block.Reach(), block.Continues())
		events, err := decoder.Decode(block, nil)
		testdb.Must(s, err)
		for _, e := range events {
			s.note("  event %s, number %d, at %d, cascades %t, trail %v", e.ID(), e.TotalOrder, e.Transaction.CommitMicros, e.Cascades, e.Transaction.Trail.Hops())
			definition, err := json.Marshal(e.Table)
			if testdb.Must(s, err); !defined[string(definition)] {
				defined[string(definition)] = true
				s.note("    table %s", definition)
			}
			var shown struct {
				Op                    string
				Before, After, Change json.RawMessage
			}
			testdb.Must(s, json.Unmarshal(encoder.Append(nil, &e), &shown))
			s.note("    %s %s %s%s", shown.Op, shown.Before, shown.After, shown.Change)
		}
	}
}

// The queue's own files name Go's fields, so this one sets them all.
func TestGoldenQueueRecord(t *testing.T) {
	checkSite(t, "queue", func(s *site) {
		orders := event.TableName{Schema: "shop", Name: "orders"}
		table := &event.Table{TableName: orders, Key: []int{0}, Columns: []event.Column{{Name: "id", Type: event.TypeOf(1)}}}
		row, err := event.NewRow(table, 7)
		testdb.Must(s, err)
		builder := event.NewBlockBuilder(0)
		builder.Begin(event.Transaction{Position: 20, CommitMicros: 1_800_000_000_000_000, Trail: event.NewTrail(event.Hop{Stream: event.HopName("a"), Source: event.HopName("b")})})
		testdb.Must(s, builder.Add(&event.Event{Op: event.OpDelete, Cascades: true, Table: table, Before: row}))
		builder.Commit()

		queue, err := eventqueue.Open(s.path(queueDir), eventqueue.Options{})
		testdb.Must(s, err)
		testdb.Must(s, queue.Append(s.Context(), []eventqueue.Write{{Block: builder.Cut(), State: []byte("state")}}))
		testdb.Must(s, queue.RaiseEpoch(3))
		testdb.Must(s, queue.Adopt(eventqueue.Record{
			Cursors: map[string]eventqueue.Cursor{"replica": {
				Position: 11, Home: "home", Tables: []string{"shop.*"}, Stopped: true, Rewinds: 1, RewoundTo: 10,
				Copied: map[event.TableName]event.Position{orders: 5}, Views: map[event.TableName]string{orders: "view"},
				Doubts: []eventqueue.Doubt{{Table: orders, After: 6, Position: 7, Order: 8, Change: row}},
			}},
			Captured: &eventqueue.Captured{Since: map[event.TableName]event.Position{orders: 4}},
			Letters:  []eventqueue.Letter{{Listener: "replica", After: 19, Position: 20, Cause: "cause", ParkedMillis: 1_800_000_000_001}},
			Points:   map[string]string{"billing": "0000000000000009"},
			Rewinds:  2, Version: eventqueue.Version{Epoch: 3, Changes: 12},
		}))
		testdb.Must(s, queue.PackLetters())
		testnode.Write(s, s.dir, "shared.json", string(queue.Record().Shared()))
		testdb.Must(s, queue.Close())
	}, func(s *site) {
		s.noteQueue()
		shared, err := eventqueue.ParseShared([]byte(testnode.Read(s, s.dir, "shared.json")))
		testdb.Must(s, err)
		s.noteRecord(shared)
	})
}
