package postgres

import (
	"bytes"
	"context"
	"encoding/binary"

	"github.com/sqlsync-io/sqlsync/event"
	pg "github.com/sqlsync-io/sqlsync/internal/dialect/postgres"
)

// placeField is the size of a ctid in COPY's binary format: its length, its block and its item.
const placeField = 4 + 4 + 2

// ReadPacked is ReadSpan for rows that each have one value: the whole row in COPY's binary format.
func (v *snapshot) ReadPacked(ctx context.Context, table *event.Table, span string, emit func([]event.Row, string) error) error {
	return v.readSpan(ctx, table, span, true, emit)
}

// addPacked takes a message of COPY's binary format. The header comes with the first.
func (p *copyParser) addPacked(message []byte) error {
	tuple := bytes.TrimPrefix(message, []byte(pg.CopyHeader))
	end := len(tuple)
	if p.placed {
		end -= placeField
	}
	if end < 2 {
		return errMalformed
	}
	row := append(p.chunker.Buffer.AppendHeader(event.Plain, end), tuple[:end]...)
	if p.placed {
		binary.BigEndian.PutUint16(row[len(row)-end:], binary.BigEndian.Uint16(tuple)-1) // the number of fields
		p.place = append(p.place[:0], tuple[end+4:]...)
	}
	p.chunker.Buffer = row
	return nil
}

// endsPacked reports whether a message is a statement's last, which holds no row.
func endsPacked(message []byte) bool {
	return string(message) == pg.CopyTrailer || string(message) == pg.CopyHeader+pg.CopyTrailer
}
