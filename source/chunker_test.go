package source

import (
	"strconv"
	"testing"

	"github.com/sqlsync-io/sqlsync/event"
)

func TestChunkerEmitsEveryRowInBoundedChunks(t *testing.T) {
	emitted, chunks := 0, 0
	chunker := Chunker{Emit: func(rows []event.Row) error {
		chunks++
		for _, row := range rows {
			if got := string(row.At(0).Data); got != strconv.Itoa(emitted) {
				t.Fatalf("row %d is %s", emitted, got)
			}
			emitted++
		}
		return nil
	}}
	for i := range chunkRows + 1 {
		chunker.Buffer = chunker.Buffer.AppendString(event.Plain, strconv.Itoa(i))
		if err := chunker.EndRow(); err != nil {
			t.Fatal(err)
		}
	}
	if err := chunker.Flush(); err != nil || emitted != chunkRows+1 || chunks != 2 {
		t.Errorf("%d rows in %d chunks, %v", emitted, chunks, err)
	}
}
