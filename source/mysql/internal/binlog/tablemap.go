package binlog

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"regexp"
	"slices"

	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/replication"

	"github.com/sqlsync-io/sqlsync/event"
)

// Undecodable says why a table's rows cannot be read. It completes a sentence that starts with
// the table's name.
type Undecodable string

func (u Undecodable) Error() string { return string(u) }

// Layout is a table as it was when its rows were logged.
type Layout struct {
	Table   *event.Table
	Columns []Column
	notNull []bool // by place in Table
}

// Definition returns Table with all else that the log tells, which is NotNull.
func (l *Layout) Definition() *event.Table {
	table := *l.Table
	table.Columns = slices.Clone(table.Columns)
	for place, notNull := range l.notNull {
		table.Columns[place].NotNull = notNull
	}
	return &table
}

// MariaDB's compressed columns, which are otherwise like the plain ones.
const blobCompressed, varcharCompressed = 140, 141

// The library knows these types only by their plain kin.
var plainTypes = map[byte]byte{
	blobCompressed: mysql.MYSQL_TYPE_BLOB, varcharCompressed: mysql.MYSQL_TYPE_VARCHAR, mysql.MYSQL_TYPE_VECTOR: mysql.MYSQL_TYPE_BLOB,
}

// Servers keep columns with these names to serve indexes, and never show them.
var hiddenName = regexp.MustCompile(`^(DB_ROW_HASH_\d+$|!hidden!)`)

// ReadLayout decodes a table's description in the log. Today's definition, which has no columns if the table is
// gone, gives the name and engine, and settles only what the log leaves open.
func ReadLayout(ctx context.Context, description []byte, today *event.Table, charsets *Charsets) (layout *Layout, err error) {
	// The library reads most of a description only when it is asked.
	damage := guard(func() error {
		layout, err = readLayout(ctx, description, today, charsets)
		return nil
	})
	return layout, cmp.Or(damage, err)
}

func readLayout(ctx context.Context, description []byte, today *event.Table, charsets *Charsets) (*Layout, error) {
	logged, types, err := parseTableMap(description, today.Engine)
	if err != nil {
		return nil, err
	}
	if len(logged.ColumnName) == 0 {
		return nil, Undecodable("was changed while binlog_row_metadata was not FULL, so the log does not name its columns")
	}
	layout := &Layout{Table: &event.Table{TableName: today.TableName, Engine: today.Engine}}
	unsigned, collations, labelCollations := logged.UnsignedMap(), logged.CollationMap(), logged.EnumSetCollationMap()
	enums, sets := logged.EnumStrValueMap(), logged.SetStrValueMap()
	for i, name := range logged.ColumnNameString() {
		c := Column{storage: logged.ColumnType[i], compressed: types[i] == blobCompressed || types[i] == varcharCompressed}
		if collation := collations[i] + labelCollations[i]; collation != 0 {
			if c.charset, err = charsets.Of(ctx, collation); err != nil {
				return nil, err
			}
		}
		for _, label := range slices.Concat(enums[i], sets[i]) {
			c.Type.Labels = append(c.Type.Labels, string(c.charset.Append(nil, []byte(label))))
		}
		var declared event.Type
		if place := today.ColumnIndex(name); place >= 0 {
			declared = today.Columns[place].Type
		} else {
			c.Hidden = hiddenName.MatchString(name)
		}
		if err := c.define(int(logged.ColumnMeta[i]), unsigned[i], declared); err != nil {
			return nil, Undecodable(fmt.Sprintf("has the column %s, which %s", name, err))
		}
		if layout.Columns = append(layout.Columns, c); !c.Hidden {
			_, nullable := logged.Nullable(i)
			layout.Table.Columns = append(layout.Table.Columns, event.Column{Name: name, Type: c.Type})
			layout.notNull = append(layout.notNull, !nullable)
		}
	}
	layout.Table.Key = loggedKey(logged, layout.Table, today)
	return layout, nil
}

// loggedKey returns the key that the log names. The server may take for it a unique index on
// prefixes or hashes, which today's definition does not count as one.
func loggedKey(logged *replication.TableMapEvent, table, today *event.Table) (key []int) {
	onPrefixes := slices.ContainsFunc(logged.PrimaryKeyPrefix, func(length uint64) bool { return length > 0 })
	if onPrefixes && today.Columns != nil && today.Key == nil {
		return nil
	}
	for _, column := range logged.PrimaryKey {
		place := table.ColumnIndex(string(logged.ColumnName[column]))
		if place < 0 {
			return nil
		}
		key = append(key, place)
	}
	return key
}

// parseTableMap also returns the column types as they were logged.
func parseTableMap(description []byte, engine event.Engine) (logged *replication.TableMapEvent, types []byte, err error) {
	err = guard(func() error {
		body := append(make([]byte, numberAndFlags), description...)
		at := numberAndFlags + int(description[0]) + 2
		at += int(body[at]) + 2
		count, _, n := mysql.LengthEncodedInt(body[at:])
		types = bytes.Clone(body[at+n:][:count])
		for i, logged := range types {
			if plain, ok := plainTypes[logged]; ok {
				body[at+n+i] = plain
			}
		}
		parser := replication.NewBinlogParser()
		parser.SetFlavor(string(engine))
		if _, err := parser.Parse(framed(replication.FORMAT_DESCRIPTION_EVENT, plainFormat())); err != nil {
			return err
		}
		parsed, err := parser.Parse(framed(replication.TABLE_MAP_EVENT, body))
		if err == nil {
			logged = parsed.Event.(*replication.TableMapEvent)
		}
		return err
	})
	return logged, types, err
}

// plainFormat describes a log without checksums, since the Reader has taken them off.
func plainFormat() []byte {
	const headerSizeAt = 56
	format := make([]byte, headerSizeAt+1+int(replication.TABLE_MAP_EVENT))
	copy(format, "\x04\x005.5.0")
	format[headerSizeAt] = replication.EventHeaderSize
	return format
}

func framed(kind replication.EventType, body []byte) []byte {
	header := make([]byte, replication.EventHeaderSize)
	header[4] = byte(kind)
	binary.LittleEndian.PutUint32(header[9:], uint32(len(header)+len(body)))
	return append(header, body...)
}
