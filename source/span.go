package source

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/sqlsync-io/sqlsync/event"
)

// Spanner is a Snapshot in which a later one can go on reading where it left off. A span is a part
// of a table, as printable text. A row stays in its span for as long as it does not change.
type Spanner interface {
	// Spans divides a table that has a key. The origin is empty if that cannot be done.
	Spans(ctx context.Context, table *event.Table) (origin string, spans []string, err error)
	// Continues reports whether the spans that an earlier snapshot gave with an origin hold here.
	Continues(table *event.Table, origin string) bool
	// ReadSpan is Read, but also tells with each chunk what is left of the span.
	ReadSpan(ctx context.Context, table *event.Table, span string, emit func(rows []event.Row, rest string) error) error
	// ReadKeys reads those of the rows that exist. Each key holds just the key's values, in its order.
	ReadKeys(ctx context.Context, table *event.Table, keys []event.Row, emit func(rows []event.Row) error) error
	// Strays passes the keys of rows that may have left their spans since the origin without an event.
	Strays(ctx context.Context, table *event.Table, origin string, emit func(keys []event.Row) error) error
}

// KeyOrder is the origin of a KeySpan, which holds in any snapshot.
const KeyOrder = "key order 1"

// KeySpan is a range of a table's key, in the source's own order.
type KeySpan struct {
	// From and Below limit the key's first column.
	From  *event.Value `json:"from,omitempty"`
	Below *event.Value `json:"below,omitempty"`
	// After is the whole key of the last row that has been read.
	After []event.Value `json:"after,omitempty"`
}

// ErrDamagedSpan is for a span that no Spanner has made.
var ErrDamagedSpan = errors.New("the stored progress of its copy is damaged")

// ParseKeySpan is the reverse of String.
func ParseKeySpan(table *event.Table, text string) (span KeySpan, err error) {
	if json.Unmarshal([]byte(text), &span) != nil || span.After != nil && len(span.After) != len(table.Key) {
		return span, ErrDamagedSpan
	}
	return span, nil
}

func (s KeySpan) String() string {
	text, _ := json.Marshal(s) // it holds only plain values
	return string(text)
}

// Tracking returns what takes the span's chunks, in the order of the key, and adds the rest to each.
func (s KeySpan) Tracking(table *event.Table, emit func(rows []event.Row, rest string) error) func([]event.Row) error {
	return func(rows []event.Row) error {
		s.After = make([]event.Value, len(table.Key))
		for i, place := range table.Key {
			s.After[i] = rows[len(rows)-1].At(place)
		}
		return emit(rows, s.String())
	}
}
