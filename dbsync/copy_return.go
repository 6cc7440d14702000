package dbsync

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/listener"
)

// returnsWithin is how long a write to the target may take to go to the source and come back.
const returnsWithin = 10 * time.Second

// returned holds when a change of each table last came back to the target. A listener shares it with its stage.
type returned struct{ last sync.Map }

func (r *returned) note(table event.TableName) { r.last.Store(table, time.Now()) }

// watchReturns takes the tables that are streamed back to have just been written, unless more is known.
func (s *Synchronizer) watchReturns(ctx context.Context, tables []event.TableName) {
	if len(tables) == 0 {
		return
	}
	opposites, err := s.opposites(ctx, tables...)
	for _, name := range tables {
		if err != nil || opposites[name].record != nil {
			s.returned.last.LoadOrStore(name, time.Now())
		}
	}
}

// refuseSwap fails while the target's table may take writes of its own. A new copy lacks those that
// are under way, and the stream would leave them out as they return.
func (r *returned) refuseSwap(table event.TableName) error {
	last, found := r.last.Load(table)
	if !found || time.Since(last.(time.Time)) >= returnsWithin {
		return nil
	}
	return listener.RetryAfter(returnsWithin-time.Since(last.(time.Time)),
		fmt.Errorf("it is streamed back, and the copy would undo the latest writes to it: the listener goes on once the target has taken none for %s", returnsWithin))
}
