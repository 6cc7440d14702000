package event

import (
	"bytes"
	"hash/crc32"
	"reflect"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func testTable(name string, kind Kind) *Table {
	return &Table{TableName: TableName{Name: name}, Columns: []Column{{Name: "id", Type: Type{Kind: kind}}}, Key: []int{0}}
}

func TestBlocksRoundTrip(t *testing.T) {
	// Two definitions share a name, and two pointers share a definition.
	tables := []*Table{testTable("a", KindInt), testTable("a", KindText), testTable("b", KindInt), testTable("b", KindInt)}
	large := Row(nil).Append(Value{Plain, make([]byte, 3*BlockSize)})
	medium := Row(nil).Append(Value{Plain, make([]byte, BlockSize/3)})
	rows := rapid.SampledFrom([]Row{nil, {}, Row(nil).AppendHeader(Null, 0), Row(nil).AppendString(Plain, "x"), medium, medium, large})
	rapid.Check(t, func(t *rapid.T) {
		start := Position(rapid.Uint64Range(0, 1<<62).Draw(t, "start"))
		builder, position := NewBlockBuilder(start), start
		var want []Event
		var blocks []Block
		cut := func() {
			if b := builder.Cut(); b != nil {
				blocks = append(blocks, b)
			}
		}
		for range rapid.IntRange(1, 6).Draw(t, "transactions") {
			position += Position(rapid.IntRange(1, 1000).Draw(t, "step"))
			txn, ordinals := Transaction{position, rapid.Int64().Draw(t, "time"), rapid.SampledFrom([]Trail{{}, NewTrail(Hop{HopName("a"), HopName("b")})}).Draw(t, "trail")}, map[TableName]uint32{}
			builder.Begin(txn)
			for earlier := range rapid.IntRange(0, 5).Draw(t, "events") {
				e := Event{
					Op: rapid.SampledFrom([]Op{OpInsert, OpUpdate, OpDelete, OpTruncate}).Draw(t, "op"), Cascades: rapid.Bool().Draw(t, "cascades"),
					Table: rapid.SampledFrom(tables).Draw(t, "table"), Before: rows.Draw(t, "before"), After: rows.Draw(t, "after"),
				}
				if !builder.Fits(&e) || rapid.Bool().Draw(t, "flush") {
					cut()
				}
				if !builder.Fits(&e) {
					blocks = append(blocks, builder.CutPiece())
				}
				if err := builder.Add(&e); err != nil {
					t.Fatal(err)
				}
				e.Transaction, e.Ordinal, e.TotalOrder = txn, ordinals[e.Table.TableName], uint32(earlier+1)
				ordinals[e.Table.TableName]++
				want = append(want, e)
			}
			builder.Commit()
		}
		cut()

		var decoder Decoder
		var got []Event
		reached := start
		for _, b := range blocks {
			first := len(got)
			var err error
			if got, err = decoder.Decode(b, got); err != nil {
				t.Fatal(err)
			}
			if b.After() != reached || b.Events() != len(got)-first || b.Size() > OrdinaryBlockSize && b.Events() > 1 {
				t.Fatalf("block after %d (want %d) with %d events and %d bytes", b.After(), reached, b.Events(), b.Size())
			}
			for i, e := range got[first:] {
				at := e.Transaction.Position
				if at <= reached || at > b.Reach() || b.Continues() && at != b.Reach() || i == 0 && !b.FirstCommit().Equal(e.Transaction.CommitTime()) {
					t.Fatalf("transaction %d in the block from %d to %d", at, reached, b.Reach())
				}
			}
			reached = b.Through()
		}
		if reached != position || len(got) != len(want) {
			t.Fatalf("%d events through %d, want %d through %d", len(got), reached, len(want), position)
		}
		for i := range want {
			if !reflect.DeepEqual(got[i], want[i]) {
				t.Fatalf("event %d differs: got %s, want %s", i, got[i].ID(), want[i].ID())
			}
			for _, earlier := range got[:i] {
				if reflect.DeepEqual(earlier.Table, got[i].Table) && earlier.Table != got[i].Table {
					t.Fatal("equal definitions gave two tables")
				}
			}
		}
	})
}

func blockOf(t *testing.T, events ...Event) Block {
	builder := NewBlockBuilder(0)
	builder.Begin(Transaction{Position: 1})
	for _, e := range events {
		if err := builder.Add(&e); err != nil {
			t.Fatal(err)
		}
	}
	builder.Commit()
	return builder.Cut()
}

func reseal(b Block) Block {
	le.PutUint32(b[atChecksum:], crc32.Checksum(b[atLength:], castagnoli))
	return b
}

func TestDamagedBlocksAreRefused(t *testing.T) {
	good := blockOf(t, Event{Op: OpInsert, Table: testTable("a", KindInt), After: Row(nil).AppendString(Plain, "1")}, SchemaChange(TableName{Name: "b"}, "was dropped"))
	if events, err := new(Decoder).Decode(good, nil); err != nil || events[1].Cause() != "was dropped" {
		t.Fatal(events, err)
	}
	for i := range good {
		if _, err := new(Decoder).Decode(good[:i], nil); err == nil {
			t.Errorf("a block cut at %d was accepted", i)
		}
		for _, flip := range []byte{1, 2, 0x80, 0xff} {
			bad := bytes.Clone(good)
			bad[i] ^= flip
			if events, err := new(Decoder).Decode(bad, nil); err == nil || len(events) > 0 {
				t.Errorf("a block changed at %d was accepted", i)
			}
			if events, err := new(Decoder).Decode(reseal(bad), nil); err == nil && len(events) != 2 {
				t.Errorf("a block changed at %d, with a valid checksum, gave %d events", i, len(events))
			}
		}
	}
	good[atVersion]++
	if err := reseal(good).Check(); err == nil || !strings.Contains(err.Error(), "format 2") {
		t.Errorf("a newer format gave %v", err)
	}
}

func TestDecodingDoesNotAllocate(t *testing.T) {
	e := Event{Op: OpInsert, Table: testTable("a", KindInt), After: Row(nil).AppendString(Plain, "1")}
	block, events := blockOf(t, e, e, e), make([]Event, 0, 3)
	var decoder Decoder
	allocations := testing.AllocsPerRun(10, func() {
		if _, err := decoder.Decode(block, events); err != nil {
			t.Fatal(err)
		}
	})
	if allocations > 0 {
		t.Errorf("%v allocations for a block", allocations)
	}
}
