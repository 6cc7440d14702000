package postgres

import (
	"context"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/lib/pq"

	"github.com/sqlsync-io/sqlsync/event"
	pg "github.com/sqlsync-io/sqlsync/internal/dialect/postgres"
	"github.com/sqlsync-io/sqlsync/source"
)

// Spans are ranges of blocks, so they serve any key and read no index. A row keeps its place until
// it is updated, or its table is rewritten into another file.

const (
	spanVersion  = 1
	keysPerQuery = 5000
)

var _ source.Spanner = (*snapshot)(nil)

// spanOrigin describes the snapshot in which a copy began.
type spanOrigin struct {
	Version int        `json:"version"`
	Files   []heapFile `json:"files"`
	// Next and Running are the transactions that it did not see: those from Next on, and those listed.
	Next    uint32  `json:"next"`
	Running []int64 `json:"running,omitempty"`
}

// blockSpan holds the rows after one, and before a block.
type blockSpan struct {
	heapFile
	Block  int64 `json:"block"`
	Item   int   `json:"item"`
	Before int64 `json:"before"`
}

func (s blockSpan) String() string {
	text, _ := json.Marshal(s) // it holds only numbers
	return string(text)
}

func (s blockSpan) condition() string {
	return fmt.Sprintf(" WHERE ctid > '(%d,%d)' AND ctid < '(%d,0)'", s.Block, s.Item, s.Before)
}

func (v *snapshot) noteHorizon(ctx context.Context) error {
	return v.anchor.QueryRowContext(ctx, `SELECT txid_snapshot_xmax(s) % 4294967296, ARRAY(SELECT txid_snapshot_xip(s) % 4294967296)
		FROM txid_current_snapshot() s`).Scan(&v.horizon.Next, (*pq.Int64Array)(&v.horizon.Running))
}

func (v *snapshot) Spans(_ context.Context, table *event.Table) (origin string, spans []string, err error) {
	o := spanOrigin{Version: spanVersion, Next: v.horizon.Next, Running: v.horizon.Running}
	for _, h := range v.heaps[table.TableName] {
		o.Files = append(o.Files, h.heapFile)
		for _, span := range h.spans() {
			spans = append(spans, span.String())
		}
	}
	if spans == nil {
		return "", nil, nil
	}
	text, err := json.Marshal(o)
	return string(text), spans, err
}

func (v *snapshot) heap(table *event.Table, file heapFile) (heap, bool) {
	heaps := v.heaps[table.TableName]
	if i := slices.IndexFunc(heaps, func(h heap) bool { return h.heapFile == file }); i >= 0 {
		return heaps[i], true
	}
	return heap{}, false
}

func (v *snapshot) Continues(table *event.Table, origin string) bool {
	var o spanOrigin
	return json.Unmarshal([]byte(origin), &o) == nil && o.Version == spanVersion && !slices.ContainsFunc(o.Files, func(file heapFile) bool {
		_, found := v.heap(table, file)
		return !found
	})
}

func (v *snapshot) ReadSpan(ctx context.Context, table *event.Table, span string, emit func([]event.Row, string) error) error {
	return v.readSpan(ctx, table, span, false, emit)
}

func (v *snapshot) readSpan(ctx context.Context, table *event.Table, text string, packed bool, emit func([]event.Row, string) error) error {
	var span blockSpan
	err := json.Unmarshal([]byte(text), &span)
	h, found := v.heap(table, span.heapFile)
	if err != nil || !found {
		return source.ErrDamagedSpan
	}
	p := &copyParser{packed: packed, placed: true}
	p.chunker.Emit = func(rows []event.Row) (err error) {
		if span.Block, span.Item, err = p.lastPlace(); err != nil {
			return err
		}
		return emit(rows, span.String())
	}
	return v.withReader(ctx, func(reader *pgconn.PgConn) (err error) {
		if h.bytes >= partBytes {
			s := &stepper{copyParser: copyParser{packed: packed}, rest: span}
			span, err = s.read(ctx, reader, table, h.from, emit)
		}
		if err != nil || span.Block >= span.Before {
			return err
		}
		return p.copy(ctx, reader, table, h.from+span.condition())
	})
}

func (v *snapshot) ReadKeys(ctx context.Context, table *event.Table, keys []event.Row, emit func([]event.Row) error) error {
	name := pg.Quoter.Table(table.TableName)
	if heaps := v.heaps[table.TableName]; len(heaps) == 1 {
		name = heaps[0].from // without the tables that inherit from it
	}
	columns := make([]string, len(table.Key))
	for i, place := range table.Key {
		columns[i] = pg.Quoter.Name(table.Columns[place].Name)
	}
	return v.withReader(ctx, func(reader *pgconn.PgConn) error {
		for keys := range slices.Chunk(keys, keysPerQuery) {
			from := fmt.Sprintf("%s WHERE (%s) IN (VALUES %s)", name, strings.Join(columns, ", "), keyList(table, keys))
			if err := CopyRows(ctx, reader, table, from, emit); err != nil {
				return err
			}
		}
		return nil
	})
}

func keyList(table *event.Table, keys []event.Row) string {
	rows, literals := make([]string, len(keys)), make([]string, len(table.Key))
	for i, key := range keys {
		for j, place := range table.Key {
			t, data := table.Columns[place].Type, key.At(j).Data
			if t.Kind == event.KindBytes {
				data = hex.AppendEncode([]byte(`\x`), data)
			}
			literals[j] = pg.Quoter.Literal(string(data)) + "::" + t.Native
		}
		rows[i] = "(" + strings.Join(literals, ", ") + ")"
	}
	return strings.Join(rows, ", ")
}

// Strays finds all rows that were written since the origin: a transaction that listeners skip moves
// rows as any other does.
func (v *snapshot) Strays(ctx context.Context, table *event.Table, origin string, emit func([]event.Row) error) error {
	var o spanOrigin
	if err := json.Unmarshal([]byte(origin), &o); err != nil {
		return source.ErrDamagedSpan
	}
	running, _ := pq.Int64Array(append([]int64{}, o.Running...)).Value() // numbers always encode
	written := fmt.Sprintf(" AND (age(xmin) BETWEEN 0 AND age('%d'::xid) OR xmin = ANY ('%s'::xid[]))", o.Next, running)
	keys := &event.Table{TableName: table.TableName}
	for _, place := range table.Key {
		keys.Columns = append(keys.Columns, table.Columns[place])
	}
	return v.withReader(ctx, func(reader *pgconn.PgConn) error {
		for _, h := range v.heaps[table.TableName] {
			if err := CopyRows(ctx, reader, keys, h.from+blockSpan{Before: h.blocks}.condition()+written, emit); err != nil {
				return err
			}
		}
		return nil
	})
}
