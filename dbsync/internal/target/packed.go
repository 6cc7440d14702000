package target

import (
	"context"

	"github.com/sqlsync-io/sqlsync/event"
)

// Unpacker is a Session that can load rows as a server of its own engine has packed them.
type Unpacker interface {
	// Unpacks reports whether the packed rows of a source's table mean the same in t.
	Unpacks(source *event.Table, t *Table) bool
	// InsertPacked adds rows that each have one value, which is the whole row.
	InsertPacked(ctx context.Context, t *Table, rows []event.Row) error
}
