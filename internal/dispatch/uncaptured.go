package dispatch

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/listener"
)

// recaptureWithin is how long a table may be out of capture, as it is while capture is set up anew.
const recaptureWithin = 3 * time.Second

// findUncaptured notes the tables that a listener keeps a copy of, and that would go stale.
func (f *follower) findUncaptured() {
	f.uncaptured = nil
	if _, copies := f.Listener.(listener.Copier); copies && f.captured != nil && f.Snapshot != nil {
		f.uncaptured = slices.DeleteFunc(slices.SortedFunc(maps.Keys(f.copied), event.TableName.Compare), func(t event.TableName) bool {
			_, captured := f.captured.Since[t]
			return captured
		})
	}
	if len(f.uncaptured) == 0 {
		f.uncapturedSince = time.Time{}
	} else if f.uncapturedSince.IsZero() {
		f.uncapturedSince = time.Now()
	}
}

// refuseUncaptured is called at the queue's head. A dropped table has been reported by then, but
// no event tells of one that the source merely stopped showing.
func (f *follower) refuseUncaptured() error {
	if len(f.uncaptured) == 0 || time.Since(f.uncapturedSince) < recaptureWithin {
		return nil
	}
	return fmt.Errorf("source table %s is no longer captured, because it is gone or the source's user may not read it: "+
		"restore the privilege and restart sqlsync, or drop the table on the target, or detach it", f.uncaptured[0])
}
