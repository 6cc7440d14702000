package binlog

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/go-mysql-org/go-mysql/replication"

	"github.com/sqlsync-io/sqlsync/event"
)

// described is the table d.t (id INT PRIMARY KEY, v VARCHAR(10), n DECIMAL(5,2), at DATETIME(3), j JSON).
const described = "\x01d\x00\x01t\x00\x05\x03\x0f\xf6\x12\xf5" + "\x06\x28\x00\x05\x02\x03\x04" + "\x1e" +
	"\x01\x01\x00" + "\x02\x01\x2d" + "\x04\x0c\x02id\x01v\x01n\x02at\x01j" + "\x08\x01\x00"

// inserted is the body of an event with one row of that table.
const inserted = "\x01\x00\x00\x00\x00\x00\x00\x00" + "\x05\x1f" + "\x00" + "\x07\x00\x00\x00" + "\x02hi" + "\x80\x01\x32" +
	"\x99\xa5\x42\x00\x00\x00\x00" + "\x08\x00\x00\x00" + "\x02\x01\x00\x07\x00\x05\x01\x00"

// decodeRows returns the new rows of an event, and fails the test if one has the wrong columns.
func decodeRows(t *testing.T, description []byte, kind byte, body []byte) (decoded []event.Row, err error) {
	logged, _, err := parseTableMap(description, event.MySQL)
	if err != nil {
		return nil, err
	}
	// Every collation is known ahead, so that no server is asked.
	charsets := &Charsets{byCollation: map[uint64]*Charset{}}
	for _, collation := range slices.Concat(logged.DefaultCharset, logged.ColumnCharset, logged.EnumSetDefaultCharset, logged.EnumSetColumnCharset) {
		charsets.byCollation[collation] = &Charset{Name: "utf8mb4", MaxBytes: 4}
	}
	charsets.byCollation[63] = &Charset{Name: "binary", MaxBytes: 1}
	layout, err := ReadLayout(t.Context(), description, &event.Table{Engine: event.MySQL}, charsets)
	e := &Event{Type: replication.EventType(kind), Body: slices.Clip(body)}
	if err != nil || e.Class() != RowChanges {
		return nil, err
	}
	var rows Rows
	for err = rows.Reset(e, layout.Columns); err == nil && rows.More(); {
		if err = rows.Next(); err != nil {
			break
		}
		for _, row := range []event.Row{rows.Before, rows.After} {
			if len(row) > 0 && len(row.Values(nil)) != len(layout.Table.Columns) {
				t.Fatalf("%d columns gave the row %q", len(layout.Table.Columns), row)
			}
		}
		decoded = append(decoded, slices.Clone(rows.After))
	}
	return decoded, err
}

func TestTheFuzzersSeedIsARow(t *testing.T) {
	rows, err := decodeRows(t, []byte(described), byte(replication.WRITE_ROWS_EVENTv1), []byte(inserted))
	var got []string
	for _, v := range slices.Concat(rows...).Values(nil) {
		got = append(got, string(v.Data))
	}
	if want := []string{"7", "hi", "1.50", "2020-01-01 00:00:00", "[1]"}; err != nil || !slices.Equal(got, want) {
		t.Errorf("got %q, %v", got, err)
	}
}

func FuzzRows(f *testing.F) {
	f.Add([]byte(described), byte(replication.WRITE_ROWS_EVENTv1), []byte(inserted))
	// A decimal with more places than digits.
	f.Add([]byte(strings.Replace(described, "\x05\x02\x03", "\x02\x05\x03", 1)), byte(replication.WRITE_ROWS_EVENTv1), []byte(inserted))
	f.Fuzz(func(t *testing.T, description []byte, kind byte, body []byte) {
		_, _ = decodeRows(t, description, kind, body) // it may refuse them
	})
}

func FuzzJSON(f *testing.F) {
	f.Add([]byte("\x02\x01\x00\x07\x00\x05\x01\x00"))
	f.Add([]byte("\x00\x01\x00\x0e\x00\x0b\x00\x01\x00\x0c\x0c\x00k\x01v"))
	// Arrays whose two elements are both the next array, which doubles the text at each level.
	f.Add([]byte("\x02" + strings.Repeat("\x02\x00\x00\x00\x02\x0a\x00\x02\x0a\x00", 20) + "\x00\x00\x00\x00"))
	f.Fuzz(func(t *testing.T, stored []byte) {
		var text []byte
		err := guard(func() (err error) {
			text, err = appendJSON(nil, slices.Clip(stored))
			return err
		})
		if err != nil && !errors.Is(err, ErrCorrupt) || len(text) > 100*(len(stored)+1) {
			t.Errorf("%d bytes gave %d, and %v", len(stored), len(text), err)
		}
	})
}

func FuzzEvents(f *testing.F) {
	f.Add(byte(replication.QUERY_EVENT), []byte("\x00\x00\x00\x00\x00\x00\x00\x00\x01\x00\x00\x07\x00\x04\x2d\x00\x2d\x00\x2d\x00d\x00BEGIN"))
	f.Add(byte(replication.XA_PREPARE_LOG_EVENT), []byte("\x00\x01\x00\x00\x00\x01\x00\x00\x00\x01\x00\x00\x00ab"))
	f.Add(byte(replication.MARIADB_GTID_EVENT), make([]byte, 19))
	f.Add(byte(replication.TABLE_MAP_EVENT), append(make([]byte, numberAndFlags), described...))
	f.Fuzz(func(t *testing.T, kind byte, body []byte) {
		var err error
		switch e := (&Event{Type: replication.EventType(kind), Body: body}); e.Class() {
		case Statement:
			_, err = e.Query()
		case Prepare:
			_, _, err = e.Prepared()
		case Opening:
			_, err = e.GTID()
		case TableMap:
			_, _, err = e.TableName()
		}
		if err != nil && !errors.Is(err, ErrCorrupt) {
			t.Errorf("damage was reported as %v", err)
		}
	})
}
