package target

import (
	"context"
	"errors"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/dialect"
)

// Pipeliner is a Session that can send a transaction's writes without waiting for each answer.
type Pipeliner interface {
	// BeginPipeline is Begin, followed by an UPDATE that must find one row for the rest to run.
	// The session has no other use until Finish.
	BeginPipeline(ctx context.Context, guard string) Pipeline
}

// ErrUnexpected means that a pipeline's write did not find the rows that it should have.
var ErrUnexpected = errors.New("the rows on the target are not as the changes expect")

// Pipeline takes the writes of a Writer. An update expects to find each of its rows, and a delete
// as many as it is told. Later writes run whatever earlier ones found.
type Pipeline interface {
	Insert(t *Table, rows []event.Row)
	Update(t *Table, by, set []int, olds, news []event.Row)
	Delete(t *Table, by []int, rows []event.Row, expected int)
	DeleteExact(t *Table, rows []event.Row, expected int)
	UpdateExact(t *Table, old, row event.Row)
	// Finish waits for the writes, and returns the stamps that tables have after them. The
	// transaction stays open, and after any error must be rolled back.
	Finish(stamped []event.TableName) ([]dialect.Stamp, error)
}
