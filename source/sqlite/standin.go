package sqlite

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/dialect/sqlite"
)

// SQLite refuses to drop a column if a trigger would then name one that is not there. But it looks a
// name up from the innermost query outwards. So in
//
//	SELECT (SELECT NEW.v) FROM (SELECT NULL AS v) AS NEW
//
// NEW.v is the table's column for as long as there is one, and the stand-in afterwards.

// gone is what the triggers write for a column that has been dropped.
const gone = "\x9c\x1e\xd7\x40gone\xb3\x02\x6f\xe8"

var goneLiteral = fmt.Sprintf("x'%x'", gone)

func isGone(v event.Value) bool { return v.Class == event.Blob && bytes.Equal(v.Data, []byte(gone)) }

// droppableColumns returns the quoted names of those outside the primary key.
func droppableColumns(d *sqlite.Definition) map[string]bool {
	names := map[string]bool{}
	for place, column := range d.Columns {
		names[quote.Name(column.Name)] = !slices.Contains(d.Key, place)
	}
	return names
}

// standIns returns a result column for each of the quoted names that can be dropped.
func (w *triggerWriter) standIns(names []string, value string) (columns []string) {
	for _, name := range names {
		if w.droppable[name] {
			columns = append(columns, value+" AS "+name)
		}
	}
	return columns
}

// withStandIns wraps a subquery, so that it finds the stand-ins under the name of each of the rows.
func withStandIns(subquery string, standIns []string, rows ...string) string {
	if len(standIns) > 0 {
		for _, row := range rows {
			subquery = fmt.Sprintf("(SELECT %s FROM (SELECT %s) AS %s)", subquery, strings.Join(standIns, ", "), row)
		}
	}
	return subquery
}
