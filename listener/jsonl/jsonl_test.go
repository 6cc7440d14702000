package jsonl

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/testdb"
)

func TestTheRoomOfAHugeRowIsNotKept(t *testing.T) {
	const huge = 5 << 20
	w := &writer{path: filepath.Join(t.TempDir(), "events")}
	table := &event.Table{Columns: []event.Column{{Name: "v", Type: event.Type{Kind: event.KindText}}}}
	var events []event.Event
	var want []byte
	for i, size := range []int{1, pieceSize, pieceSize, pieceSize, huge, 1, huge} {
		row := event.Row(nil).AppendString(event.Plain, strings.Repeat(string(rune('a'+i)), size))
		events = append(events, event.Event{Op: event.OpInsert, Table: table, After: row})
		want = append(w.encoder.Append(want, &events[i]), '\n')
	}
	testdb.Must(t, w.append(t.Context(), events))
	got, err := os.ReadFile(w.path)
	if testdb.Must(t, err); !bytes.Equal(got, want) {
		t.Error("the file does not hold the events' lines")
	}
	if kept := cap(w.buffers[0]) + cap(w.buffers[1]); kept >= huge {
		t.Errorf("%d bytes are kept", kept)
	}
}
