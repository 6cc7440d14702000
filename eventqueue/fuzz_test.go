package eventqueue

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/sqlsync-io/sqlsync/event"
)

// decodeMended sets length and checksum, as only a faulty writer would, to reach the records.
func decodeMended(t *testing.T, data []byte) {
	block := event.Block(bytes.Clone(data))
	if _ = block.Check(); len(block) >= 8 {
		binary.LittleEndian.PutUint32(block[4:], uint32(len(block)))
		binary.LittleEndian.PutUint32(block, crc32.Checksum(block[4:], castagnoli))
	}
	events, err := new(event.Decoder).Decode(block, nil)
	if err != nil && len(events) > 0 || err == nil && len(events) != block.Events() {
		t.Fatalf("%d events in %q: %v", len(events), block, err)
	}
	// Parking packs whatever was decoded.
	builder := event.NewBlockBuilder(0)
	builder.Begin(event.Transaction{Position: 1})
	for _, e := range events {
		if err := builder.Add(&e); err != nil {
			t.Fatalf("%q was decoded, but: %v", block, err)
		}
		if slices.ContainsFunc(e.Table.Key, func(column int) bool { return column < 0 || column >= len(e.Table.Columns) }) {
			t.Fatalf("%q was decoded with a key outside its table", block)
		}
	}
}

func keyedBlock(t failer) event.Block {
	builder := event.NewBlockBuilder(0)
	builder.Begin(event.Transaction{Position: 1})
	keyed := &event.Table{TableName: table.TableName, Columns: []event.Column{{Name: "id"}}, Key: []int{0}}
	check(t, builder.Add(&event.Event{Op: event.OpInsert, Table: keyed, After: event.Row(nil).AppendString(event.Plain, "1")}))
	builder.Commit()
	return builder.Cut()
}

func FuzzBlock(f *testing.F) {
	for _, block := range append(transaction(7, 2, 3), keyedBlock(f)) {
		f.Add([]byte(block))
	}
	f.Fuzz(decodeMended)
}

func TestNoChangedByteOfABlockMisleadsTheDecoder(t *testing.T) {
	block := keyedBlock(t)
	for at := range block {
		for _, value := range []byte{0, 1, 2, '9', 0x80, 0xff} {
			decodeMended(t, slices.Concat(block[:at], []byte{value}, block[at+1:]))
			decodeMended(t, slices.Concat(block[:at], []byte{value}, block[at:]))
		}
	}
}

func FuzzSharedRecord(f *testing.F) {
	tables := map[event.TableName]event.Position{{Name: "t"}: 1}
	f.Add(Record{
		Cursors: map[string]Cursor{"c": {Copied: tables, Rewinds: 1}}, Captured: &Captured{tables},
		Letters: []Letter{{"c", 1, 2, "cause", 3}, {"d", 1, 2, "", 3}}, Points: map[string]string{"p": "b"},
	}.Shared())
	f.Fuzz(func(t *testing.T, data []byte) {
		record, err := ParseShared(data)
		if err != nil {
			return
		}
		if again, err := ParseShared(record.Shared()); err != nil || !again.sameButPositions(record) {
			t.Fatalf("%+v came back as %+v: %v", record, again, err)
		}
	})
}

// FuzzFiles mends the checksum of a file, to reach what it holds.
func FuzzFiles(f *testing.F) {
	d := disk{dir: f.TempDir(), free: roomyDisk, keys: keyring{keys: [][]byte{make([]byte, 32)}}}
	path := filepath.Join(d.dir, cursorsFile)
	for _, d.keys.encrypt = range []bool{false, true} {
		check(f, saveFile(d, cursorsFile, savedCursors{Record: Record{Cursors: map[string]Cursor{"c": {Position: 1}}}}))
		data, err := os.ReadFile(path)
		check(f, err)
		f.Add(data[:len(data)-crc32.Size])
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		check(t, os.WriteFile(path, order.AppendUint32(slices.Clip(data), crc32.Checksum(data, castagnoli)), 0o600))
		if _, err := loadFile[savedCursors](d, cursorsFile); err == nil && data[0] != formatVersion {
			t.Fatalf("format %d was read", data[0])
		}
	})
}

// FuzzParcel cuts a parcel short and changes a byte. It must then fail, or be as it was.
func FuzzParcel(f *testing.F) {
	var queues [2]*Queue
	var files [2][]byte
	blocks := transaction(1, 3, 20)
	for i := range queues {
		q, err := Open(f.TempDir(), Options{Keys: [][]byte{make([]byte, 32)}, Encrypt: i == 1})
		check(f, err, appendBlocks(f.Context(), q, blocks, nil), q.Park(f.Context(), "c", 1, "cause"), q.Close())
		files[i], err = os.ReadFile(q.parcelPath(1))
		check(f, err)
		queues[i] = q
		for _, at := range []uint{0, atParcelEvents, atParcelLabel, parcelHeaderSize, parcelHeaderSize + 50} {
			f.Add(uint(i), uint(0), at, byte(0x80))
			f.Add(uint(i), at, at, byte(0))
		}
	}
	f.Fuzz(func(t *testing.T, kind, cut, at uint, flip byte) {
		q, whole := queues[kind%2], files[kind%2]
		data := bytes.Clone(whole[:uint(len(whole))-cut%uint(len(whole))])
		data[at%uint(len(data))] ^= flip
		check(t, os.WriteFile(q.parcelPath(1), data, 0o600))
		if events, err := readLetter(q, "c", 1); (err == nil) != bytes.Equal(data, whole) || err == nil && len(events) != len(blocks) {
			t.Fatalf("%d events: %v", len(events), err)
		}
	})
}
