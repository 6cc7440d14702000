package dispatch

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/sqlsync-io/sqlsync/event"
)

// pad makes a value of which a few fill a block. A recorder leaves the padding out.
func pad(insert string) string { return insert + strings.Repeat(" ", event.BlockSize/3) }

func TestBatchesThatAreReadAheadBringEachEventOnce(t *testing.T) {
	r, l := newRig(t), newReplica()
	_, stop := r.started(l)
	stop()
	l.expect(t, "begin [a], rows true", "a:copy@1")

	var want []string
	r.bundled = true
	for txn, rows := range slices.Concat(slices.Repeat([]int{1}, 15), []int{20}, slices.Repeat([]int{1}, 15)) {
		var inserts []string
		for row := range rows {
			want = append(want, fmt.Sprintf("a:%d.%d", txn, row))
			inserts = append(inserts, pad(want[len(want)-1]), pad("other:x"))
		}
		r.commit(inserts...)
	}
	must(t, r.sink.Sync())
	batches := 0
	l.refuseWith(func(batch event.Batch) error {
		if batches++; batches == 2 {
			return errors.New("not now")
		}
		if !batch.Continues && batch.Proof != proofOf(batch.Position, nil) {
			t.Errorf("the batch that ends at %d has the proof %q", batch.Position, batch.Proof)
		}
		return nil
	})
	r.started(l)
	l.expect(t, want...)
}

// failingReader fails after its blocks.
type failingReader []event.Block

var errUnreadable = errors.New("unreadable")

func (r *failingReader) Next() (block event.Block, ok bool, err error) {
	if len(*r) == 0 {
		return nil, false, errUnreadable
	}
	block, *r = (*r)[0], (*r)[1:]
	return block, true, nil
}

func TestAFailureToReadAheadIsThatOfTheNextBatch(t *testing.T) {
	builder := event.NewBlockBuilder(0)
	builder.Begin(event.Transaction{Position: 1})
	row := event.Row(nil).AppendString(event.Plain, strings.Repeat("x", event.BlockSize))
	must(t, builder.Add(&event.Event{Op: event.OpInsert, Table: &event.Table{}, After: row}))
	builder.Commit()
	reader := &failingReader{builder.Cut()}
	b := &batcher{reader: reader, wants: func(event.TableName) event.Position { return 0 }, limit: 1}
	must(t, b.fill())
	b.readAhead()()
	*reader = append(*reader, event.Block{}) // which would be refused for another reason
	if b.reset(); !errors.Is(b.fill(), errUnreadable) {
		t.Fatal("the failure was lost")
	}
}
