package postgres

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/sqlsync-io/sqlsync/event"
	pg "github.com/sqlsync-io/sqlsync/internal/dialect/postgres"
	"github.com/sqlsync-io/sqlsync/source"
)

// CopyRows passes the table's columns of the rows that a FROM clause gives to emit, in chunks.
func CopyRows(ctx context.Context, conn *pgconn.PgConn, table *event.Table, from string, emit func([]event.Row) error) error {
	p := &copyParser{chunker: source.Chunker{Emit: emit}}
	return p.copy(ctx, conn, table, from)
}

func (p *copyParser) copy(ctx context.Context, conn *pgconn.PgConn, table *event.Table, from string) error {
	if err := p.run(ctx, conn, table, p, p.statement(table, from)); err != nil {
		return err
	}
	return p.chunker.Flush()
}

func (p *copyParser) statement(table *event.Table, from string) string {
	var names []string
	for _, c := range table.Columns {
		names = append(names, pg.Quoter.Name(c.Name))
	}
	if p.placed {
		names = append(names, "ctid")
	}
	statement := "COPY (SELECT " + strings.Join(names, ", ") + " FROM " + from + ") TO STDOUT"
	if p.packed {
		statement += " (FORMAT binary)"
	}
	return statement
}

// run sends the lines of some statements to a writer, which is the parser or leads to it.
func (p *copyParser) run(ctx context.Context, conn *pgconn.PgConn, table *event.Table, lines io.Writer, statements string) error {
	p.isBytes = p.isBytes[:0]
	for _, c := range table.Columns {
		p.isBytes = append(p.isBytes, c.Type.Kind == event.KindBytes)
	}
	_, err := conn.CopyTo(ctx, lines, statements)
	if p.refused == nil && err != nil {
		return fmt.Errorf("read table %q from the source: %w", table.TableName, err)
	}
	return p.refused
}

// copyParser reads COPY's output, of which the server sends one row in each message.
type copyParser struct {
	// packed is set for the binary format, whose rows are kept whole.
	packed    bool
	chunker   source.Chunker
	isBytes   []bool
	unescaped []byte
	refused   error // by Emit
	// placed is set if each row ends with the row's place, and place is that of the last.
	placed bool
	place  []byte
}

func (p *copyParser) Write(message []byte) (_ int, err error) {
	switch {
	case !p.packed:
		err = p.addLine(message)
	case endsPacked(message):
		return len(message), nil
	default:
		err = p.addPacked(message)
	}
	if err != nil {
		return 0, err
	}
	p.refused = p.chunker.EndRow()
	return len(message), p.refused
}

// lastPlace returns where the last row lies in its heap.
func (p *copyParser) lastPlace() (block int64, item int, err error) {
	if p.packed {
		return int64(binary.BigEndian.Uint32(p.place)), int(binary.BigEndian.Uint16(p.place[4:])), nil
	}
	if _, err := fmt.Sscanf(string(p.place), "(%d,%d)", &block, &item); err != nil {
		return 0, 0, errMalformed
	}
	return block, item, nil
}

func (p *copyParser) addLine(line []byte) (err error) {
	if len(line) == 0 || line[len(line)-1] != '\n' {
		return errMalformed
	}
	rest, row := line[:len(line)-1], p.chunker.Buffer
	if p.placed {
		tab := bytes.LastIndexByte(rest, '\t')
		if tab < 0 {
			return errMalformed
		}
		rest, p.place = rest[:tab], append(p.place[:0], rest[tab+1:]...)
	}
	escapes := bytes.IndexByte(rest, '\\') >= 0
	for i, isBytes := range p.isBytes {
		field := rest
		if i < len(p.isBytes)-1 {
			tab := bytes.IndexByte(rest, '\t')
			if tab < 0 {
				return errMalformed
			}
			field, rest = rest[:tab], rest[tab+1:]
		}
		switch {
		case !escapes || len(field) == 0:
			row = append(row.AppendHeader(event.Plain, len(field)), field...)
		case string(field) == `\N`:
			row = row.AppendHeader(event.Null, 0)
		case isBytes: // its backslash is doubled
			if row, err = appendBytea(row, field[1:]); err != nil {
				return err
			}
		default:
			row = row.Append(event.Value{Class: event.Plain, Data: p.unescape(field)})
		}
	}
	p.chunker.Buffer = row
	return nil
}

// unescape undoes the escapes that the server writes, which are never octal or hex.
func (p *copyParser) unescape(field []byte) []byte {
	const letters, controls = "bfnrtv", "\b\f\n\r\t\v"
	p.unescaped = p.unescaped[:0]
	for {
		at := bytes.IndexByte(field, '\\')
		if at < 0 || at == len(field)-1 {
			break
		}
		escaped := field[at+1]
		if i := strings.IndexByte(letters, escaped); i >= 0 {
			escaped = controls[i]
		}
		p.unescaped, field = append(append(p.unescaped, field[:at]...), escaped), field[at+2:]
	}
	if len(p.unescaped) == 0 {
		return field
	}
	p.unescaped = append(p.unescaped, field...)
	return p.unescaped
}
