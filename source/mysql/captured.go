package mysql

import (
	"maps"
	"slices"
	"sync"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/source"
)

// description is a table as the catalog showed it, which may be later than the log being read.
type description struct {
	// Table has no columns if it was already gone.
	*event.Table
	// Table reflects every change up to from, and none after asOf.
	from, asOf event.Position
}

// captured is the tables that the sink has been told about. It is safe for concurrent use.
type captured struct {
	sink source.Sink
	mu   sync.Mutex
	// tables has them by their names at the stream's position.
	tables map[event.TableName]description
	// listed has the sink's names, which differ until a rename or drop has been reported.
	listed map[event.TableName]bool
}

func (c *captured) get(name event.TableName) (description, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	d, ok := c.tables[name]
	return d, ok
}

func (c *captured) all() []description {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.SortedFunc(maps.Values(c.tables), func(a, b description) int { return a.Compare(b.TableName) })
}

func (c *captured) update(d description) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.tables[d.TableName] = d
}

func (c *captured) remove(name event.TableName) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.tables, name)
}

func (c *captured) isListed(name event.TableName) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.listed[name]
}

// strangers returns those of today's tables that are not captured. It returns none if a captured
// one is missing, since the log may yet show that it has one of those names now.
func (c *captured) strangers(today []event.TableName) (names []event.TableName) {
	c.mu.Lock()
	defer c.mu.Unlock()
	present := 0
	for _, name := range today {
		if _, known := c.tables[name]; c.listed[name] {
			present++
		} else if !known {
			names = append(names, name)
		}
	}
	if present < len(c.listed) {
		return nil
	}
	return names
}

// add tells the sink about tables, before anyone else can see them here.
func (c *captured) add(tables []description, since event.Position) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	var names []event.TableName
	for _, d := range tables {
		if _, known := c.tables[d.TableName]; !known {
			c.tables[d.TableName], names = d, append(names, d.TableName)
		}
	}
	return c.publish(nil, names, since)
}

// relist takes some names off the sink's list, and puts others on it.
func (c *captured) relist(gone, come []event.TableName, since event.Position) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.publish(gone, come, since)
}

func (c *captured) publish(gone, come []event.TableName, since event.Position) error {
	for _, name := range gone {
		delete(c.listed, name)
	}
	for _, name := range come {
		c.listed[name] = true
	}
	return c.sink.Capturing(slices.SortedFunc(maps.Keys(c.listed), event.TableName.Compare), since)
}
