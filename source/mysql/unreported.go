package mysql

import (
	"encoding/base64"
	"encoding/json"
	"maps"
	"slices"

	"github.com/sqlsync-io/sqlsync/event"
)

// The connector's state goes with every write, so it holds only so many changes. Beyond that it
// says tooMany, and a restart before they are reported copies all tables again.
const (
	maxSavedChanges = 100
	maxSavedBytes   = 24 << 10
	tooMany         = "*"
)

// unreported holds the changes that wait, by the names that their tables have now.
type unreported struct {
	changes map[event.TableName]*change
	// due is no later than that of any change.
	due event.Position
	// changed is set if they may differ from those last saved.
	changed bool
}

// open returns a table's change, which may be new, for the caller to add to.
func (u *unreported) open(name event.TableName, after, due event.Position) *change {
	c := u.changes[name]
	if c == nil {
		c = &change{Table: name, Listed: name, After: after}
	}
	c.due = due
	u.put(c)
	return c
}

func (u *unreported) put(c *change) {
	if len(u.changes) == 0 {
		u.changes, u.due = map[event.TableName]*change{}, c.due
	}
	u.changes[c.Table], u.due, u.changed = c, min(u.due, c.due), true
}

// take removes a table's change. It returns an empty one if there is none.
func (u *unreported) take(name event.TableName, after event.Position) *change {
	c := u.open(name, after, u.due)
	delete(u.changes, name)
	return c
}

func (u *unreported) isDue(position event.Position) bool {
	return len(u.changes) > 0 && u.due <= position
}

// takeDue removes the changes that are due at a position.
func (u *unreported) takeDue(position event.Position) (due []*change) {
	all := u.sorted()
	u.changes, u.changed = nil, true
	for _, c := range all {
		if c.due <= position {
			due = append(due, c)
		} else {
			u.put(c)
		}
	}
	return due
}

// listedAs returns the change of the table that the sink knows by a name which it no longer has, or nil.
func (u *unreported) listedAs(name event.TableName) *change {
	for _, c := range u.changes {
		if c.Listed == name && c.Table != name {
			return c
		}
	}
	return nil
}

func (u *unreported) sorted() []*change {
	return slices.SortedFunc(maps.Values(u.changes), func(a, b *change) int { return a.Table.Compare(b.Table) })
}

// save returns the form in which the changes that have something to report are kept in a cursor.
func (u *unreported) save() string {
	u.changed = false
	var kept []*change
	for _, c := range u.changes {
		if c.Cause != "" {
			kept = append(kept, c)
		}
	}
	if len(kept) == 0 {
		return ""
	}
	if len(kept) <= maxSavedChanges {
		slices.SortFunc(kept, func(a, b *change) int { return a.Table.Compare(b.Table) })
		if data, _ := json.Marshal(kept); len(data) <= maxSavedBytes { // they hold only plain values
			return base64.RawStdEncoding.EncodeToString(data)
		}
	}
	return tooMany
}

func parseChanges(saved string) (changes []*change, err error) {
	if saved == "" || saved == tooMany {
		return nil, nil
	}
	data, err := base64.RawStdEncoding.DecodeString(saved)
	if err == nil {
		err = json.Unmarshal(data, &changes)
	}
	return changes, err
}
