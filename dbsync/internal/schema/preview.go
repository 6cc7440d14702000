package schema

import (
	"strings"

	"github.com/sqlsync-io/sqlsync/event"
)

// Preview is a designed table, as the target would describe it.
type Preview struct {
	*event.Table
	draft *draft
}

// Preview is Design for a table that is not going to be created now.
func (d Designer) Preview(source *event.Table) (Preview, error) {
	t, err := d.draft(source, false)
	if err != nil {
		return Preview{}, err
	}
	p := Preview{&event.Table{TableName: t.name, Engine: d.Engine, Options: t.options()}, t}
	for _, c := range t.columns {
		to := c.to
		if c.overridden && d.Engine == event.Postgres {
			to = event.Type{Kind: event.KindText, Native: to.Native} // only the server could tell its limits
		}
		p.Columns = append(p.Columns, event.Column{Name: c.Name, Type: to, NotNull: c.NotNull, Generated: c.generated})
	}
	return p, nil
}

// AddSQL gives an existing table one of the designed columns. It allows NULL, for the rows that are there.
func (p Preview) AddSQL(name string) string {
	c := p.draft.column(name)
	if c == nil || c.generated != "" {
		return ""
	}
	return strings.TrimSpace("ALTER TABLE "+p.draft.table+" ADD COLUMN "+p.draft.Quoter.Name(name)+" "+c.to.Native) + ";"
}

// AlterSQL makes a column of an existing table as it is designed, or is "" where no statement can.
// Unless retype is set, the column keeps its type.
func (p Preview) AlterSQL(has event.Column, name string, retype bool) string {
	t, c := p.draft, p.draft.column(name)
	switch {
	case c == nil || c.generated != "" || t.Engine == event.SQLite:
		return ""
	case isMySQL(t.Engine):
		wanted := *c
		wanted.counts, wanted.Counter = has.Counter, has.Counter
		if !retype {
			wanted.to, wanted.collation = has.Type, has.Collation
		} else if wanted.collation == "" && has.Type.Charset != "" && has.Type.Charset != "utf8mb4" && c.to.Kind == event.KindText {
			wanted.collation = exactCollation(t.Engine)
		}
		return "ALTER TABLE " + t.table + " MODIFY " + t.define(&wanted) + ";"
	}
	column := t.Quoter.Name(name)
	var changes []string
	if retype && has.Type.Native != c.to.Native {
		// Without USING, the server refuses to cut a value short.
		changes = append(changes, "ALTER COLUMN "+column+" TYPE "+c.to.Native)
		if has.Type.Kind != c.to.Kind && c.to.Kind != event.KindText && !c.overridden {
			changes[0] += " USING " + column + "::text::" + c.to.Native
		}
	}
	if has.NotNull && !c.NotNull && !c.inKey {
		changes = append(changes, "ALTER COLUMN "+column+" DROP NOT NULL")
	}
	if changes == nil {
		return ""
	}
	return "ALTER TABLE " + t.table + " " + strings.Join(changes, ", ") + ";"
}
