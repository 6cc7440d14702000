package postgres

import (
	"context"
	"encoding/binary"
	"encoding/hex"
	"fmt"

	"github.com/sqlsync-io/sqlsync/dbsync/internal/target"
	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/dialect/postgres"
)

// Insert makes as few statements as it can, since each costs the server as much as a thousand rows.
func (s *session) Insert(ctx context.Context, t *target.Table, rows []event.Row) (err error) {
	if t.Description.Reacts { // rows that refer to each other pass only in one statement
		if data := binaryCopy(nil, t, rows); data != nil {
			return s.CopyFrom(ctx, copySQL(t, "binary"), data)
		}
	} else if encoders := encodersOf(t); encoders != nil {
		rows, err = s.copyBinary(ctx, t, rows, func(to []byte, row event.Row) []byte { return appendTuple(to, encoders, row) })
	}
	if err != nil || len(rows) == 0 {
		return err
	}
	return s.CopyStream(ctx, copySQL(t, "text"), func(to []byte) ([]byte, bool) {
		to, rows = textCopy(to, t, rows[:1]), rows[1:]
		return to, len(rows) > 0
	})
}

// copyBinary loads rows up to the first for which encode returns nil, and returns the rest.
func (s *session) copyBinary(ctx context.Context, t *target.Table, rows []event.Row, encode func([]byte, event.Row) []byte) ([]event.Row, error) {
	header := postgres.CopyHeader
	err := s.CopyStream(ctx, copySQL(t, "binary"), func(to []byte) ([]byte, bool) {
		if to, header = append(to, header...), ""; len(rows) > 0 {
			if longer := encode(to, rows[0]); longer != nil {
				rows = rows[1:]
				return longer, true
			}
		}
		return append(to, postgres.CopyTrailer...), false
	})
	return rows, err
}

func copySQL(t *target.Table, format string) string {
	columns := ""
	if len(t.Columns) > 0 {
		columns = "(" + columnList(t) + ")"
	}
	return fmt.Sprintf("COPY %s %s FROM STDIN (FORMAT %s)", quote.Table(t.Name), columns, format)
}

func columnList(t *target.Table) string {
	return list(all(t), func(_, column int) string { return quote.Name(t.Columns[column].Name) })
}

// encodersOf returns nil unless every column's type has a binary form.
func encodersOf(t *target.Table) []encoder {
	encoders := make([]encoder, len(t.Columns))
	for i, c := range t.Columns {
		if encoders[i] = binaryTypes[c.Type.Base].encode; c.Type.Kind == event.KindEnum {
			encoders[i] = encodeVerbatim
		} else if encoders[i] == nil {
			return nil
		}
	}
	return encoders
}

// binaryCopy returns nil unless every value has a binary form.
func binaryCopy(to []byte, t *target.Table, rows []event.Row) []byte {
	encoders := encodersOf(t)
	if encoders == nil {
		return nil
	}
	to = append(to, postgres.CopyHeader...)
	for _, row := range rows {
		if to = appendTuple(to, encoders, row); to == nil {
			return nil
		}
	}
	return append(to, postgres.CopyTrailer...)
}

func appendTuple(to []byte, encoders []encoder, row event.Row) []byte {
	to = binary.BigEndian.AppendUint16(to, uint16(len(encoders)))
	for _, encode := range encoders {
		var v event.Value
		v, row = row.Next()
		if to = appendField(to, encode, v); to == nil {
			return nil
		}
	}
	return to
}

// appendField adds a value after its length, as both COPY and arrays have it, or returns nil.
func appendField(to []byte, encode encoder, v event.Value) []byte {
	to = append(to, 0xff, 0xff, 0xff, 0xff) // the length of NULL
	if !v.HasData() {
		return to
	}
	start := len(to)
	if to = encode(to, v.Data); to != nil {
		binary.BigEndian.PutUint32(to[start-4:], uint32(len(to)-start))
	}
	return to
}

var copyEscapes = [256]byte{'\\': '\\', '\t': 't', '\n': 'n', '\r': 'r'}

func textCopy(to []byte, t *target.Table, rows []event.Row) []byte {
	for _, row := range rows {
		for i := range t.Columns {
			if i > 0 {
				to = append(to, '\t')
			}
			var v event.Value
			switch v, row = row.Next(); {
			case !v.HasData():
				to = append(to, `\N`...)
			case t.Columns[i].Type.Kind == event.KindBytes:
				to = hex.AppendEncode(append(to, `\\x`...), v.Data)
			default:
				to = appendEscaped(to, v.Data)
			}
		}
		to = append(to, '\n')
	}
	return to
}

func appendEscaped(to, text []byte) []byte {
	start := 0
	for i, b := range text {
		if escape := copyEscapes[b]; escape != 0 {
			to, start = append(append(to, text[start:i]...), '\\', escape), i+1
		}
	}
	return append(to, text[start:]...)
}
