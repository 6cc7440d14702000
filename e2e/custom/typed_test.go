package custom_test

import (
	"context"
	"fmt"
	"log/slog"
	"math/big"
	"reflect"
	"testing"
	"time"

	"github.com/sqlsync-io/sqlsync"
	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/testdb"
	"github.com/sqlsync-io/sqlsync/listener"
)

type sample struct {
	ID     int64
	Paid   bool
	Price  big.Rat
	Ratio  float64
	Day    time.Time
	SeenAt time.Time
	Opens  time.Duration
	Photo  []byte
	Doc    struct{ N int }
	Note   *string
}

// samples passes on each row, or why it could not be scanned.
type samples chan any

func (s samples) ProcessEvents(_ context.Context, batch event.Batch) error {
	for _, e := range batch.Events {
		var row sample
		if err := e.Current().Scan(&row); err != nil {
			s <- err
		} else {
			s <- row
		}
	}
	return nil
}

func TestEachEnginesRowsScanAlike(t *testing.T) {
	t.Parallel()
	type dialect struct{ timestamp, bytes, photo string }
	dialects := map[testdb.Engine]dialect{
		testdb.Postgres: {"timestamp(6)", "bytea", `'\x00ff'`},
		testdb.SQLite:   {"DATETIME", "BLOB", "x'00ff'"},
	}
	if testdb.Full() {
		dialects[testdb.MySQL] = dialect{"DATETIME(6)", "BLOB", "x'00ff'"}
		dialects[testdb.MariaDB] = dialects[testdb.MySQL]
	}
	for engine, d := range dialects {
		t.Run(string(engine), func(t *testing.T) {
			db, rows := testdb.New(t, engine), make(samples, 16)
			db.Exec(t, fmt.Sprintf(`CREATE TABLE samples (id BIGINT PRIMARY KEY, paid BOOLEAN, price DECIMAL(6, 2), ratio DOUBLE PRECISION,
				day DATE, seen_at %s, opens TIME, photo %s, doc JSON, note TEXT)`, d.timestamp, d.bytes))
			insert := func(id int64) {
				db.Exec(t, fmt.Sprintf(`INSERT INTO samples VALUES (%d, TRUE, 19.99, 0.1, '2024-02-29', '2024-02-29 03:04:05.000006', '09:30:00', %s, '{"n": 7}', NULL)`, id, d.photo))
			}
			insert(1)
			node, err := sqlsync.Open(t.Context(), sqlsync.Options{
				Dir: t.TempDir(), Log: slog.New(slog.NewTextHandler(t.Output(), nil)),
				Config: fmt.Sprintf("node: {http: off}\ngroups: {g: {source: %q, listeners: {l: {type: samples}}}}", db.URL),
				Listeners: map[string]listener.Factory{
					"samples": func(context.Context, listener.Params) (listener.Listener, error) { return rows, nil },
				},
			})
			testdb.Must(t, err)
			defer func() { testdb.Must(t, node.Close()) }()
			testdb.Must(t, node.Wait(t.Context()))
			insert(1<<53 + 1)
			testdb.Must(t, node.Wait(t.Context()))

			want := sample{
				Paid: true, Price: *big.NewRat(1999, 100), Ratio: 0.1, Day: time.Date(2024, 2, 29, 0, 0, 0, 0, time.UTC),
				SeenAt: time.Date(2024, 2, 29, 3, 4, 5, 6000, time.UTC), Opens: 570 * time.Minute, Photo: []byte{0, 255}, Doc: struct{ N int }{7},
			}
			if len(rows) != 2 {
				t.Fatalf("there are %d events, want one copied and one streamed", len(rows))
			}
			for _, want.ID = range []int64{1, 1<<53 + 1} {
				if got := <-rows; !reflect.DeepEqual(got, want) {
					t.Errorf("got %+v\nwant %+v", got, want)
				}
			}
		})
	}
}
