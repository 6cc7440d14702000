package mysql

import (
	"bytes"
	"testing"

	"github.com/sqlsync-io/sqlsync/source/mysql/internal/binlog"
)

func TestHeldEventsShareOneArenaUntilTheyAreLetGo(t *testing.T) {
	body := func(i int) []byte { return bytes.Repeat([]byte{byte(i)}, 1+i%4000) }
	var txn transaction
	for i := range 2000 {
		txn.hold(&binlog.Event{Body: body(i)})
	}
	if len(txn.held) != 2000 {
		t.Fatalf("%d events are held", len(txn.held))
	}
	offset := 0
	for i, e := range txn.held {
		if !bytes.Equal(e.Body, body(i)) || &e.Body[0] != &txn.arena[offset] {
			t.Fatalf("event %d has changed, or is outside the arena", i)
		}
		offset += len(e.Body)
	}
	if txn.hold(&binlog.Event{Body: make([]byte, maxHeldBytes)}); !txn.letGo || cap(txn.arena)+cap(txn.held) > 0 {
		t.Error("a transaction that is too large to hold keeps its memory")
	}
}
