package publish

import (
	"context"
	"slices"

	"github.com/sqlsync-io/sqlsync/event"
)

// Examine implements source.Examiner.
func (s *Source) Examine(context.Context) (tables []*event.Table, _ error) {
	for _, t := range s.tables {
		if slices.Contains(s.selected, t.TableName) && !slices.Contains(tables, t.Table) {
			tables = append(tables, t.Table)
		}
	}
	slices.SortFunc(tables, func(a, b *event.Table) int { return a.Compare(b.TableName) })
	return tables, s.unknown
}
