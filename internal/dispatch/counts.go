package dispatch

import (
	"sync"

	"github.com/sqlsync-io/sqlsync/event"
)

// maxCountedTables bounds the counts of a source whose tables come and go. Further tables count
// only towards the total.
const maxCountedTables = 10_000

// TableCounts are the events of one table that a listener has taken.
type TableCounts struct {
	Copied, Inserts, Updates, Deletes, Truncates uint64
}

func (c *TableCounts) add(op event.Op, n uint64) {
	switch op {
	case event.OpRead:
		c.Copied += n
	case event.OpInsert:
		c.Inserts += n
	case event.OpUpdate:
		c.Updates += n
	case event.OpDelete:
		c.Deletes += n
	case event.OpTruncate:
		c.Truncates += n
	}
}

// counts tallies what a listener has taken. Any goroutine may call its methods.
type counts struct {
	mu     sync.Mutex
	total  uint64
	tables map[event.TableName]*TableCounts
	// seen spares hashing a name for each event. It lasts for one call.
	seen map[*event.Table]*TableCounts
}

func (c *counts) addEvents(events []event.Event) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.seen == nil {
		c.seen = map[*event.Table]*TableCounts{}
	}
	defer clear(c.seen)
	c.total += uint64(len(events))
	var table *event.Table
	tally := new(TableCounts)
	for i := range events {
		if e := &events[i]; e.Table != table && e.Table != nil {
			if table, tally = e.Table, c.seen[e.Table]; tally == nil {
				tally = c.of(table.TableName)
				c.seen[table] = tally
			}
		}
		tally.add(events[i].Op, 1)
	}
}

// of is called with mu held.
func (c *counts) of(name event.TableName) *TableCounts {
	tally := c.tables[name]
	if tally == nil {
		if tally = new(TableCounts); c.tables == nil {
			c.tables = map[event.TableName]*TableCounts{}
		}
		if len(c.tables) < maxCountedTables {
			c.tables[name] = tally
		}
	}
	return tally
}

// Counts returns how many events the listener has taken from this Dispatcher, in all and by table.
// One that it takes twice counts twice.
func (d *Dispatcher) Counts() (total uint64, tables map[event.TableName]TableCounts) {
	c := &d.progress.counts
	c.mu.Lock()
	defer c.mu.Unlock()
	tables = make(map[event.TableName]TableCounts, len(c.tables))
	for name, tally := range c.tables {
		tables[name] = *tally
	}
	return c.total, tables
}
