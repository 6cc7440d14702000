package dispatch

import (
	"context"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/listener"
)

// fewReaders is a snapshot with one reader for each worker, and a full lot of strays in each table.
type fewReaders struct {
	spanner
	busy chan struct{}
}

func (s fewReaders) Strays(_ context.Context, _ *event.Table, _ string, emit func([]event.Row) error) error {
	s.busy <- struct{}{}
	defer func() { <-s.busy }()
	time.Sleep(time.Second)
	return emit([]event.Row{make(event.Row, lotBytes)})
}

func (s fewReaders) ReadKeys(context.Context, *event.Table, []event.Row, func([]event.Row) error) error {
	s.busy <- struct{}{}
	<-s.busy
	return nil
}

func TestRestoringManyRowsOfManyTablesDoesNotDeadlock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := &copier{Dispatcher: &Dispatcher{}, spanner: fewReaders{busy: make(chan struct{}, copyWorkers)}}
		must(t, c.takeUp(t.Context(), nil))
		var workers sync.WaitGroup
		for i := range copyWorkers {
			table := &tableCopy{source: &event.Table{TableName: event.TableName{Name: strconv.Itoa(i)}}, progress: &listener.Progress{}}
			workers.Go(func() {
				if err := c.restoreChanged(t.Context(), table); err != nil {
					t.Error(err)
				}
			})
		}
		workers.Wait()
	})
}
