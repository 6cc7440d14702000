package postgres

import (
	"encoding/json"
	"slices"

	"github.com/sqlsync-io/sqlsync/event"
	pg "github.com/sqlsync-io/sqlsync/internal/dialect/postgres"
)

const ledgerVersion = 1

// ledger is what the stream knows of the catalog, and has done to it. It never changes once it is
// shared.
type ledger struct {
	Version int      `json:"version"`
	Tables  []*table `json:"tables,omitempty"`
	// Retired holds tables as they were before a change, oldest first, for as long as the slot can
	// send changes from then.
	Retired []retiredTable `json:"retired,omitempty"`
	// Gone lists the tables that are named outright and were captured once.
	Gone       []event.TableName `json:"gone,omitempty"`
	Identities []formerIdentity  `json:"identities,omitempty"`
	// GivenUp is where the log ended when the backlog was last given up.
	GivenUp event.Position `json:"given_up,omitempty"`
}

type retiredTable struct {
	Table *table         `json:"table"`
	Until event.Position `json:"until"`
}

// formerIdentity is the replica identity that a table had before it was set to FULL.
type formerIdentity struct {
	OID   uint32 `json:"oid"`
	Kind  string `json:"kind"`
	Index uint32 `json:"index,omitempty"`
	// Usable is set if it served the application's writes, and was changed only for a filter.
	Usable bool `json:"usable,omitempty"`
}

// table is the fingerprint of a captured table.
type table struct {
	event.TableName
	Columns []column `json:"columns"`
	Key     []string `json:"key,omitempty"`
	// Members is the table itself, and then its partitions at every level.
	Members []*member `json:"members"`
	// Since is when capture began, or a change was last reported.
	Since event.Position `json:"since"`
}

type column struct {
	Number   int16  `json:"number"`
	Name     string `json:"name"`
	Type     uint32 `json:"type"`
	Modifier int32  `json:"modifier"`
	// Generated is a hash of the expression.
	Generated int32             `json:"generated,omitempty"`
	Labels    map[string]string `json:"labels,omitempty"` // of an enum, by oid
	// Written is the transaction that last wrote the column's row in the catalog, Default is the oid
	// of its default, and Traits is a hash of all that can change without touching a value.
	Written uint32 `json:"written"`
	Default uint32 `json:"default,omitempty"`
	Traits  int32  `json:"traits"`
}

type member struct {
	OID uint32 `json:"oid"`
	// File is zero where partitions hold the rows.
	File uint32 `json:"file,omitempty"`
	// Link is the transaction that made it a partition.
	Link uint32 `json:"link,omitempty"`
	// Entry is the oid of its row in the publication, if it is listed.
	Entry uint32 `json:"entry,omitempty"`
	// Since is when it was first seen.
	Since event.Position `json:"since"`

	facts
}

func (m *member) holdsRows() bool { return m.File != 0 }

func (t *table) member(oid uint32) *member {
	if i := slices.IndexFunc(t.Members, func(m *member) bool { return m.OID == oid }); i >= 0 {
		return t.Members[i]
	}
	return nil
}

// keyOf returns the places of the key's columns in a definition of the table.
func (t *table) keyOf(definition *event.Table) (key []int) {
	for place, c := range definition.Columns {
		if slices.Contains(t.Key, c.Name) {
			key = append(key, place)
		}
	}
	return key
}

// at returns the first table that passes the test, as it was at the position, or nil.
func (l *ledger) at(position event.Position, test func(*table) bool) *table {
	for _, retired := range l.Retired {
		if position <= retired.Until && test(retired.Table) {
			return retired.Table
		}
	}
	if i := slices.IndexFunc(l.Tables, test); i >= 0 {
		return l.Tables[i]
	}
	return nil
}

func (l *ledger) String() string {
	text, _ := json.Marshal(l) // it holds only numbers and strings
	return string(text)
}

// saveSQL returns the statement that stores the ledger with a publication.
func (l *ledger) saveSQL(publication string) string {
	return "COMMENT ON PUBLICATION " + publication + " IS " + pg.Quoter.Literal(l.String()) + ";"
}

func namesOf(tables []*table) []event.TableName {
	names := make([]event.TableName, len(tables))
	for i, t := range tables {
		names[i] = t.TableName
	}
	return names
}

func byName(tables []*table) map[event.TableName]*table {
	index := make(map[event.TableName]*table, len(tables))
	for _, t := range tables {
		index[t.TableName] = t
	}
	return index
}
