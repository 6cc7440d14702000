package postgres

import (
	"context"
	"slices"
	"strings"
	"sync"

	"github.com/sqlsync-io/sqlsync/dbsync/internal/target"
	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/dialect/postgres"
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

var packedBuffers = sync.Pool{New: func() any { return new([]byte) }}

func (s *session) InsertPacked(ctx context.Context, t *target.Table, rows []event.Row) error {
	buffer := packedBuffers.Get().(*[]byte)
	defer packedBuffers.Put(buffer)
	data := append((*buffer)[:0], postgres.CopyHeader...)
	for _, row := range rows {
		whole, _ := row.Next()
		data = append(data, whole.Data...)
	}
	*buffer = append(data, postgres.CopyTrailer...)
	return s.CopyFrom(ctx, copySQL(t, "binary"), *buffer)
}
