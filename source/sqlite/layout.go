package sqlite

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/sqlsync-io/sqlsync/connection"
	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/dialect"
	"github.com/sqlsync-io/sqlsync/internal/dialect/sqlite"
)

// layout is what a table was like when its triggers were made. It stays on the source for as long
// as the changes that they wrote.
type layout struct {
	id int64
	// retired is the last change at the time when its triggers were removed, or zero.
	retired int64

	Table *event.Table `json:"table"`
	// Locators is the number of values before the columns, which tell which row it is.
	Locators int `json:"locators"`
	// Uniques describes the unique indexes on which the triggers look for rivals.
	Uniques []string `json:"uniques,omitempty"`
	// Preceded is set if the application's BEFORE triggers run between an intent and its change.
	Preceded bool `json:"preceded,omitempty"`
	// Generated holds the expression of each generated column, by its place.
	Generated map[int]string `json:"generated,omitempty"`
	// Digest stands for the table's whole definition.
	Digest uint64 `json:"digest"`

	// These two are set when it is retired. DoubtedAfter is the change past which the triggers may
	// have taken one column for another. RenamedTo is the name under which the table goes on.
	DoubtedAfter int64  `json:"doubted_after,omitempty"`
	RenamedTo    string `json:"renamed_to,omitempty"`
}

func layoutOf(d *sqlite.Definition) (*layout, error) {
	l := &layout{Table: d.Streamed(), Locators: len(d.Locator())}
	if l.Locators == 0 || l.Locators > width {
		return nil, connection.Rejected(fmt.Errorf(
			"table %q cannot be captured, since it has neither a rowid that can be named nor a primary key of at most %d columns: leave it out", d.Name, width))
	}
	l.Uniques, l.Generated = describeUniques(d, nil), map[int]string{}
	for place, column := range d.Columns {
		if column.Generated != "" {
			l.Generated[place] = column.Generated
		}
	}
	whole := *d.Table
	whole.Extras = nil
	text, _ := json.Marshal(whole) // it holds only plain values
	l.Digest = xxhash.Sum64(text)
	l.Preceded = slices.ContainsFunc(d.Triggers, func(t sqlite.Trigger) bool { return !t.After })
	return l, nil
}

// describeUniques says what each unique index compares, with the names that renamed columns had.
func describeUniques(d *sqlite.Definition, renamed map[string]string) (uniques []string) {
	for _, unique := range d.Uniques {
		terms := []string{unique.Where}
		for _, term := range unique.Terms {
			if term.Column >= 0 {
				term.Expression = cmp.Or(renamed[d.Columns[term.Column].Name], d.Columns[term.Column].Name)
			}
			terms = append(terms, term.Expression, term.Collation)
		}
		uniques = append(uniques, fmt.Sprintf("%q", terms))
	}
	return uniques
}

// rowsPerImage is how many rows of the change table one row of the table takes.
func (l *layout) rowsPerImage() int64 {
	return int64(l.Locators+len(l.Table.Columns)+width-1) / width
}

// image is a row as a trigger saw it. The zero image is no row.
type image struct{ locator, row event.Row }

// image cuts an entry's values, which are padded with NULLs, into locator and row.
func (l *layout) image(values event.Row) image {
	take := func(count int) event.Row {
		start := values
		for range count {
			_, values = values.Next()
		}
		return start[:len(start)-len(values)]
	}
	return image{locator: take(l.Locators), row: take(len(l.Table.Columns))}
}

func (i image) clone() image { return image{slices.Clone(i.locator), slices.Clone(i.row)} }

// isAt reports whether both are the same row, perhaps at different times.
func (i image) isAt(other image) bool { return i.row != nil && slices.Equal(i.locator, other.locator) }

func (c *Connector) readLayouts(ctx context.Context, conn *sqlite.Conn) (layouts []*layout, err error) {
	err = dialect.EachRow(ctx, conn, func(rows *sql.Rows) error {
		var text []byte
		l := new(layout)
		if err := rows.Scan(&l.id, &l.retired, &text); err != nil {
			return err
		}
		layouts = append(layouts, l)
		return json.Unmarshal(text, l)
	}, "SELECT id, ifnull(retired, 0), layout FROM "+c.names.layouts+" ORDER BY id")
	return layouts, err
}
