package binlog

import (
	"errors"
	"fmt"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/sqlsync-io/sqlsync/event"
)

// Column says how one column's values are stored in a row image.
type Column struct {
	Type event.Type
	// Hidden columns are left out of rows.
	Hidden bool

	storage byte
	// A value is size bytes long, or else follows its length, which is lengthSize bytes long.
	size, lengthSize int
	charset          *Charset
	compressed       bool
	twoDigitYear     bool
}

var integerSizes = map[byte]int{
	mysql.MYSQL_TYPE_TINY: 1, mysql.MYSQL_TYPE_SHORT: 2, mysql.MYSQL_TYPE_INT24: 3, mysql.MYSQL_TYPE_LONG: 4, mysql.MYSQL_TYPE_LONGLONG: 8,
}

// temporalTypes holds the size of each without its fraction.
var temporalTypes = map[byte]struct {
	kind event.Kind
	size int
	old  bool
}{
	mysql.MYSQL_TYPE_DATE:       {event.KindDate, 3, false},
	mysql.MYSQL_TYPE_TIME2:      {event.KindTime, 3, false},
	mysql.MYSQL_TYPE_DATETIME2:  {event.KindTimestamp, 5, false},
	mysql.MYSQL_TYPE_TIMESTAMP2: {event.KindInstant, 4, false},
	mysql.MYSQL_TYPE_TIME:       {event.KindTime, 3, true},
	mysql.MYSQL_TYPE_DATETIME:   {event.KindTimestamp, 8, true},
	mysql.MYSQL_TYPE_TIMESTAMP:  {event.KindInstant, 4, true},
}

// define completes the column from its logged metadata, and from its type today, if it has one.
func (c *Column) define(meta int, unsigned bool, declared event.Type) error {
	t := &c.Type
	if temporal, ok := temporalTypes[c.storage]; ok {
		if temporal.old && (declared.Kind != temporal.kind || declared.Scale > 0) {
			return errors.New("is in an old format whose size the log does not tell (with mysql56_temporal_format=ON, ALTER TABLE … FORCE renews it)")
		}
		t.Kind, t.Scale, c.size = temporal.kind, meta, temporal.size+(meta+1)/2
		return nil
	}
	switch c.storage {
	case mysql.MYSQL_TYPE_YEAR:
		t.Kind, t.Size, c.size, c.twoDigitYear = event.KindInt, 16, 1, declared.Native == "year(2)"
	case mysql.MYSQL_TYPE_FLOAT, mysql.MYSQL_TYPE_DOUBLE:
		t.Kind, t.Size, t.Unsigned, c.size = event.KindFloat, int64(8*meta), unsigned, meta
	case mysql.MYSQL_TYPE_NEWDECIMAL:
		t.Kind, t.Size, t.Scale, t.Unsigned = event.KindDecimal, int64(meta>>8), meta&255, unsigned
		c.size = decimalSize(meta>>8, meta&255)
	case mysql.MYSQL_TYPE_BIT:
		t.Kind, t.Size = event.KindBits, int64(meta>>8*8+meta&255)
		c.size = int(t.Size+7) / 8
	case mysql.MYSQL_TYPE_JSON:
		t.Kind, c.lengthSize = event.KindJSON, meta
	case mysql.MYSQL_TYPE_GEOMETRY:
		t.Kind, c.lengthSize, c.charset = event.KindBytes, meta, nil
	case mysql.MYSQL_TYPE_BLOB, mysql.MYSQL_TYPE_VARCHAR, mysql.MYSQL_TYPE_STRING:
		return c.defineString(meta, declared)
	default:
		if c.size = integerSizes[c.storage]; c.size == 0 {
			return fmt.Errorf("has the unknown type %d", c.storage)
		}
		t.Kind, t.Size, t.Unsigned = event.KindInt, int64(8*c.size), unsigned
	}
	return nil
}

func (c *Column) defineString(meta int, declared event.Type) error {
	if c.charset == nil {
		return errors.New("has no character set in the log")
	}
	t := &c.Type
	if t.Kind = event.KindBytes; c.charset.Name != "binary" {
		t.Kind, t.Charset = event.KindText, c.charset.Name
	}
	if c.storage == mysql.MYSQL_TYPE_BLOB {
		t.Size, c.lengthSize = 1<<(8*meta)-1, meta
		if meta == 4 && t.Kind == event.KindText && declared.Kind == event.KindJSON {
			t.Kind, t.Size, t.Charset = event.KindJSON, 0, ""
		}
		return nil
	}
	maxBytes := meta
	if c.storage == mysql.MYSQL_TYPE_STRING {
		switch real := byte(meta >> 8); real {
		case mysql.MYSQL_TYPE_ENUM:
			t.Kind, c.storage, c.size = event.KindEnum, real, meta&255
			return nil
		case mysql.MYSQL_TYPE_SET:
			t.Kind, c.storage, c.size = event.KindSet, real, meta&255
			return nil
		default: // two bits of the length are kept, inverted, in the type
			t.Fixed, maxBytes = true, meta&255|int(^real&0x30)<<4
		}
	}
	if c.lengthSize = 1; maxBytes > 255 {
		c.lengthSize = 2
	}
	if c.compressed {
		maxBytes-- // the header
	}
	t.Size = int64(maxBytes / c.charset.MaxBytes)
	// MariaDB logs these types as BINARY.
	sizes := map[string]int{"uuid": 16, "inet6": 16, "inet4": 4}
	if size := sizes[declared.Native]; size > 0 && size == maxBytes && t.Fixed && t.Kind == event.KindBytes {
		*t = declared
	}
	return nil
}
