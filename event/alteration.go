package event

import (
	"encoding/json"
	"slices"
)

// Alteration is the content of an OpSchemaChange: what happened to a table, as data. A source
// reports it after the table's last row event of the old form, and before the first of the new.
type Alteration struct {
	// Cause completes a sentence that starts with the table's old name, as in "was dropped".
	Cause string `json:"-"`
	// After is a position at which the change had certainly not been made, or zero if none is
	// known. A copy from between it and the event may or may not hold the change.
	After Position `json:"after,omitempty"`
	// Dropped says that the table is gone, or has a name that is not captured.
	Dropped bool `json:"dropped,omitempty"`
	// Recopy says that rows changed without row events, or that the source cannot tell. The fields
	// below are optional then, and hold only what is certain.
	Recopy bool `json:"recopy,omitempty"`
	// Replaced goes with Recopy if another table may have taken the name with no break in its capture.
	Replaced bool `json:"replaced,omitempty"`

	// Definition is the table from here on, perhaps under a new name. Its name, key and Streamed
	// columns are those of the row events that follow.
	Definition *Table `json:"definition,omitempty"`
	// Whole says that the rest of Definition is true at this point too: defaults, NOT NULL,
	// indexes, checks, foreign keys and unsent columns. Otherwise those are taken to be unchanged.
	Whole bool `json:"whole,omitempty"`
	// Added gives the value that existing rows have in each new column.
	Added map[string]Value `json:"added,omitempty"`
	// Renamed gives the old name of each column that has a new one, by the new.
	Renamed map[string]string `json:"renamed,omitempty"`
	// Removed lists the dropped columns by their old names. Every column that these three do not
	// mention is the one that had its name before, with the same values.
	Removed []string `json:"removed,omitempty"`
}

// Event returns the event that reports the alteration of a table, by the name that it had.
func (a Alteration) Event(table TableName) Event {
	data, _ := json.Marshal(a) // it holds only plain values
	return Event{Op: OpSchemaChange, Table: &Table{TableName: table}, After: Row(nil).AppendString(Plain, a.Cause).Append(Value{Plain, data})}
}

// SchemaChange returns the event that asks for a new copy of a table. The cause completes a
// sentence that starts with the table's name, as in "lost a partition".
func SchemaChange(table TableName, cause string) Event {
	return Alteration{Cause: cause, Recopy: true}.Event(table)
}

// Cause says in words what an OpSchemaChange reports.
func (e *Event) Cause() string { return string(e.After.At(0).Data) }

// Alteration returns what an OpSchemaChange reports. It has a Definition unless it is Dropped or
// Recopy. The caller may keep and change it.
func (e *Event) Alteration() Alteration {
	var a Alteration
	if values := e.After.Values(nil); len(values) < 2 || json.Unmarshal(values[1].Data, &a) != nil {
		a = Alteration{}
	}
	a.Cause, a.Recopy = e.Cause(), !a.Dropped && (a.Recopy || a.Definition == nil)
	for _, v := range a.Added {
		a.Recopy = a.Recopy || v.Class == Absent
	}
	return a
}

// NewName returns what the table that had a name is called from here on.
func (a Alteration) NewName(old TableName) TableName {
	if a.Definition == nil {
		return old
	}
	return a.Definition.TableName
}

// MovesColumns reports whether any column comes, goes or changes its name.
func (a Alteration) MovesColumns() bool { return len(a.Added)+len(a.Renamed)+len(a.Removed) > 0 }

// Origin returns the name that a column of Definition had before, unless it is new.
func (a Alteration) Origin(column string) (old string, existed bool) {
	if _, added := a.Added[column]; added {
		return "", false
	}
	if old, renamed := a.Renamed[column]; renamed {
		return old, true
	}
	return column, true
}

// Successor returns the name that an old column has from here on, unless it was dropped.
func (a Alteration) Successor(old string) (column string, kept bool) {
	for column, from := range a.Renamed {
		if from == old {
			return column, true
		}
	}
	return old, !slices.Contains(a.Removed, old)
}

// Widens reports whether every value of an earlier type is the same value in this one. Any other
// change of a column's type takes a new copy.
func (t Type) Widens(was Type) bool {
	if t.Kind != was.Kind {
		return false
	}
	roomier := t.Size == 0 || was.Size != 0 && t.Size >= was.Size
	switch t.Kind {
	case KindInt:
		return t.Unsigned == was.Unsigned && roomier || was.Unsigned && !t.Unsigned && t.Size > was.Size
	case KindDecimal:
		return (was.Unsigned || !t.Unsigned) && (t.Size == 0 || roomier && t.Scale == was.Scale)
	case KindText:
		return roomier && t.Fixed == was.Fixed && (!t.Fixed || t.Size == was.Size)
	case KindBytes, KindBits:
		return t.Fixed == was.Fixed && (t.Size == was.Size || roomier && !t.Fixed)
	case KindTime, KindTimestamp, KindInstant:
		return t.Scale >= was.Scale
	case KindEnum, KindSet:
		kept := slices.DeleteFunc(slices.Clone(t.Labels), func(label string) bool { return !slices.Contains(was.Labels, label) })
		return slices.Equal(kept, was.Labels)
	}
	return t.Size == was.Size && t.Base == was.Base && (t.Native == was.Native || t.Kind != KindArray && t.Kind != KindOther)
}

// KeepsColumns reports whether a table keeps its name, its columns' names and its rows.
func (a Alteration) KeepsColumns(table TableName) bool {
	return !a.Dropped && !a.Recopy && a.NewName(table) == table && len(a.Added)+len(a.Renamed)+len(a.Removed) == 0
}
