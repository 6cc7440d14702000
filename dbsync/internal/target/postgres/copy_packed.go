package postgres

import (
	"context"
	"slices"
	"strings"

	"github.com/sqlsync-io/sqlsync/dbsync/internal/target"
	"github.com/sqlsync-io/sqlsync/event"
)

var _ target.Unpacker = (*session)(nil)

func (*session) Unpacks(source *event.Table, t *target.Table) bool {
	return source.Engine == event.Postgres && len(t.Columns) > 0 && slices.EqualFunc(source.Columns, t.Columns, func(from, to event.Column) bool {
		return from.Type.Base == to.Type.Base && from.Type.Kind == to.Type.Kind && isPortable(to.Type)
	})
}

// isPortable reports whether a type's binary form means the same on every server. Others may lack
// one, hold the ids of objects, or differ between versions, as an infinite interval does.
func isPortable(t event.Type) bool {
	if t.Kind == event.KindArray {
		_, builtIn := binaryTypes[strings.TrimSuffix(t.Base, "[]")]
		return builtIn
	}
	return t.Kind != event.KindOther
}

func (s *session) InsertPacked(ctx context.Context, t *target.Table, rows []event.Row) error {
	return s.CopyFrom(ctx, binaryCopy(t, &rows, func(to []byte, row event.Row) []byte {
		whole, _ := row.Next()
		return append(to, whole.Data...)
	}))
}
