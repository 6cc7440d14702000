package node

import (
	"slices"
	"testing"
	"time"

	"github.com/sqlsync-io/sqlsync/internal/flow"
)

func TestWatchersShareALookButNeverAnOlderOne(t *testing.T) {
	var l lookout
	looks, began := 0, time.Now().Add(-recheckEvery)
	secondLook := func() bool {
		looks++
		return looks == 2
	}
	if answers := flow.Map(make([]int, 100), func(int) bool { return l.since(began, secondLook) }); looks != 1 || slices.Contains(answers, true) {
		t.Fatalf("100 watchers took %d looks", looks)
	}
	if !l.since(time.Now(), secondLook) {
		t.Error("a later watcher got the earlier answer")
	}
}
