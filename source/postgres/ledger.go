package postgres

import (
	"cmp"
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
	// Revision is the number of the latest revision. Revisions holds them, oldest first, for as long
	// as the slot can send changes from before them.
	Revision  int         `json:"revision,omitempty"`
	Revisions []*revision `json:"revisions,omitempty"`
	// Horizon is a transaction id below which all had ended when the tables were as listed.
	Horizon uint64 `json:"horizon,omitempty"`
	// Gone lists the tables that are named outright and were captured once.
	Gone       []event.TableName `json:"gone,omitempty"`
	Identities []formerIdentity  `json:"identities,omitempty"`
	// GivenUp is where the log ended when the backlog was last given up.
	GivenUp event.Position `json:"given_up,omitempty"`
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
	// Width is the highest number that a column has had.
	Width int16    `json:"width"`
	Key   []string `json:"key,omitempty"`
	// KeyID is the oid of the primary key's constraint.
	KeyID uint32 `json:"key_id,omitempty"`
	// Rules is a hash of its indexes, constraints, defaults and collations.
	Rules int32 `json:"rules"`
	// Restraints lists the oids of what can refuse a row, apart from its primary key: unique indexes,
	// checks, and foreign keys in either direction.
	Restraints []int64 `json:"restraints,omitempty"`
	// Members is the table itself, and then its partitions at every level.
	Members []*member `json:"members"`
	// Since is when capture began, or a change was last recorded.
	Since event.Position `json:"since"`

	// drops gives the transaction that dropped each former column. Only a survey has it.
	drops map[int16]uint32
}

// field is a column as the log describes it, with the number that the log leaves out.
type field struct {
	Number   int16  `json:"number"`
	Name     string `json:"name"`
	Type     uint32 `json:"type"`
	Modifier int32  `json:"modifier"`
}

func (f field) ref() pg.TypeRef { return pg.TypeRef{OID: f.Type, Modifier: f.Modifier} }

type column struct {
	field
	// Generated is a hash of the expression.
	Generated int32 `json:"generated,omitempty"`
	Unsent    bool  `json:"unsent,omitempty"`
	// Custom is the type, unless it is built in: the catalog may lose it before the last row is read.
	Custom *event.Type       `json:"custom,omitempty"`
	Labels map[string]string `json:"labels,omitempty"` // of an enum, by oid
	// Written is the transaction that last wrote the column's row in the catalog, and Default is the
	// oid of its default.
	Written uint32 `json:"written"`
	Default uint32 `json:"default,omitempty"`
}

type member struct {
	OID uint32 `json:"oid"`
	// File is zero where partitions hold the rows.
	File uint32 `json:"file,omitempty"`
	// Link is the transaction that made it a partition.
	Link uint32 `json:"link,omitempty"`
	// Entry is the oid of its row in the publication, if it is listed.
	Entry uint32 `json:"entry,omitempty"`
	// Order lists the table's column numbers in a partition's own order, unless it was made with
	// the table's.
	Order []int16 `json:"order,omitempty"`
	// Since is when it was first seen.
	Since event.Position `json:"since"`

	facts
}

func (m *member) holdsRows() bool { return m.File != 0 }

func (t *table) oid() uint32 { return t.Members[0].OID }

// column returns the column with a number, or nil.
func (t *table) column(number int16) *column {
	if i, found := slices.BinarySearchFunc(t.Columns, number, func(c column, n int16) int { return cmp.Compare(c.Number, n) }); found {
		return &t.Columns[i]
	}
	return nil
}

// numbersOf returns the numbers of the named columns, with zero for one that is not there.
func (t *table) numbersOf(names []string) []int16 {
	numbers := make([]int16, len(names))
	for place, name := range names {
		if i := slices.IndexFunc(t.Columns, func(c column) bool { return c.Name == name }); i >= 0 {
			numbers[place] = t.Columns[i].Number
		}
	}
	return numbers
}

func (t *table) keyNumbers() []int16 { return slices.Sorted(slices.Values(t.numbersOf(t.Key))) }

// sent returns the columns that the log holds, and unsent the others.
func (t *table) sent() []field   { return t.fields(false) }
func (t *table) unsent() []field { return t.fields(true) }

func (t *table) fields(unsent bool) []field {
	fields := []field{}
	for _, c := range t.Columns {
		if c.Unsent == unsent {
			fields = append(fields, c.field)
		}
	}
	return fields
}

// member returns the table or partition with an oid, or nil. The table itself may be nil.
func (t *table) member(oid uint32) *member {
	if t == nil {
		return nil
	}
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

// owner returns today's table with the member, or nil.
func (l *ledger) owner(oid uint32) *table {
	if i := slices.IndexFunc(l.Tables, func(t *table) bool { return t.member(oid) != nil }); i >= 0 {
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

func byOID(tables []*table) map[uint32]*table {
	index := make(map[uint32]*table, len(tables))
	for _, t := range tables {
		index[t.oid()] = t
	}
	return index
}
