package event

import "slices"

// Table is a table's definition. It never changes once it is shared. In the stream it holds
// only name, engine, key, and the name and type of each column that the source sends; in a copy
// it is whole.
type Table struct {
	TableName
	Engine  Engine   `json:"engine,omitempty"`
	Columns []Column `json:"columns,omitempty"`
	// Key lists the columns that identify a row at every moment, and are never NULL. Without
	// one, updates and deletes carry the whole old row.
	Key []int `json:"key,omitempty"`

	Indexes     []Index      `json:"indexes,omitempty"` // the primary key among them
	Checks      []Check      `json:"checks,omitempty"`
	ForeignKeys []ForeignKey `json:"foreign_keys,omitempty"`
	// Requires lists the objects that the columns need, each after those that it needs.
	Requires []Object `json:"requires,omitempty"`
	// Options is the engine's own text after the column list, such as "WITHOUT ROWID".
	Options string `json:"options,omitempty"`
	// Extras names what the table has beyond this definition, such as "trigger audit".
	Extras        []string `json:"extras,omitempty"`
	EstimatedRows int64    `json:"estimated_rows,omitempty"`
}

// Column is a column's definition. Expressions are in the SQL of the table's engine.
type Column struct {
	Name    string `json:"name"`
	Type    Type   `json:"type"`
	NotNull bool   `json:"not_null,omitempty"`
	Default string `json:"default,omitempty"`
	// Counter marks a serial, identity, auto-increment or rowid column. It has no Default.
	Counter bool `json:"counter,omitempty"`
	// Sequence is PostgreSQL's own text of the options of a Counter that does not count up by one.
	Sequence string `json:"sequence,omitempty"`
	// Generated is the expression of a generated column, which is stored unless Virtual.
	Generated string `json:"generated,omitempty"`
	Virtual   bool   `json:"virtual,omitempty"`
	// Unsent marks a generated column that is in a copy, but not in the stream.
	Unsent bool `json:"unsent,omitempty"`
	// Collation is the engine's own text after COLLATE.
	Collation string `json:"collation,omitempty"`
	// Loose marks a column where different texts can be equal, as in a case-blind collation.
	Loose bool `json:"loose,omitempty"`
	// Options is the engine's own text at the end of the column's definition.
	Options string `json:"options,omitempty"`
}

// Index is an index, or the constraint that it serves.
type Index struct {
	Name string `json:"name"`
	// Columns is nil unless the index is an ordinary one on whole columns of all rows.
	Columns []string `json:"columns,omitempty"`
	Primary bool     `json:"primary,omitempty"`
	Unique  bool     `json:"unique,omitempty"`
	// Constraint marks an index that is declared as a table constraint.
	Constraint bool `json:"constraint,omitempty"`
	// Native is the engine's own text: for a constraint what follows its name, and otherwise
	// what follows the table's name in CREATE INDEX.
	Native string `json:"native,omitempty"`
}

// Check is a check constraint that holds for every row.
type Check struct {
	Name       string `json:"name,omitempty"`
	Expression string `json:"expression"`
}

// Action is what a foreign key does to children when their parent goes or changes its key.
type Action string

// The empty Action refuses the parent's change.
const (
	Cascade    Action = "CASCADE"
	SetNull    Action = "SET NULL"
	SetDefault Action = "SET DEFAULT"
)

// ForeignKey is a reference from the table that holds it to Parent.
type ForeignKey struct {
	Name          string    `json:"name,omitempty"`
	Columns       []string  `json:"columns"`
	Parent        TableName `json:"parent"`
	ParentColumns []string  `json:"parent_columns"`
	OnDelete      Action    `json:"on_delete,omitempty"`
	OnUpdate      Action    `json:"on_update,omitempty"`
	Deferrable    bool      `json:"deferrable,omitempty"`
	Deferred      bool      `json:"deferred,omitempty"`
	// ActionsOnly marks the key of a filtered table: its actions count, but it is not to be created.
	ActionsOnly bool `json:"actions_only,omitempty"`
}

// Object is a type, collation, sequence or extension that a PostgreSQL table needs.
type Object struct {
	Schema string `json:"schema"`
	// Exists is a query that returns true where the object is there; Create makes it.
	Exists string `json:"exists"`
	Create string `json:"create"`
}

// ColumnIndex returns the place of the named column, or -1.
func (t *Table) ColumnIndex(name string) int {
	return slices.IndexFunc(t.Columns, func(c Column) bool { return c.Name == name })
}

// ColumnNames returns the names of the columns at the given places.
func (t *Table) ColumnNames(places []int) []string {
	names := make([]string, len(places))
	for i, place := range places {
		names[i] = t.Columns[place].Name
	}
	return names
}

// Streamed returns the definition as it is in the stream.
func (t *Table) Streamed() *Table {
	slim := &Table{TableName: t.TableName, Engine: t.Engine}
	for _, c := range t.Columns {
		if !c.Unsent {
			slim.Columns = append(slim.Columns, Column{Name: c.Name, Type: c.Type})
		}
	}
	for _, name := range t.ColumnNames(t.Key) {
		slim.Key = append(slim.Key, slim.ColumnIndex(name))
	}
	return slim
}
