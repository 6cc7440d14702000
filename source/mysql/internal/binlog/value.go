package binlog

import (
	"bytes"
	"compress/flate"
	"encoding/binary"
	"encoding/hex"
	"io"
	"math"
	"net/netip"
	"strconv"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/sqlsync-io/sqlsync/event"
	dialect "github.com/sqlsync-io/sqlsync/internal/dialect/mysql"
)

// cut splits a value off the start of a row image.
func (c *Column) cut(data []byte) (stored, rest []byte) {
	end := c.size + c.lengthSize + int(littleEndian(data[:c.lengthSize]))
	return data[c.lengthSize:end], data[end:]
}

// format returns a value in the form of its Kind, either as it is stored or in scratch.
func (c *Column) format(stored []byte, scratch *[]byte) (out []byte, err error) {
	if c.compressed {
		if stored, err = inflate(stored); err != nil {
			return nil, err
		}
	}
	out = (*scratch)[:0]
	switch t := &c.Type; c.storage {
	case mysql.MYSQL_TYPE_BLOB, mysql.MYSQL_TYPE_VARCHAR, mysql.MYSQL_TYPE_STRING:
		switch {
		case c.charset.convert != nil:
			out = dialect.MarkUnmapped(t, c.charset.convert(out, stored), stored)
		case c.storage == mysql.MYSQL_TYPE_STRING && t.Kind != event.KindText:
			out = appendBinary(out, stored, t)
		default:
			return stored, nil
		}
	case mysql.MYSQL_TYPE_GEOMETRY:
		return stored, nil
	case mysql.MYSQL_TYPE_YEAR:
		out = strconv.AppendInt(out, c.year(stored[0]), 10)
	case mysql.MYSQL_TYPE_FLOAT:
		out = strconv.AppendFloat(out, float64(math.Float32frombits(binary.LittleEndian.Uint32(stored))), 'g', -1, 32)
	case mysql.MYSQL_TYPE_DOUBLE:
		out = strconv.AppendFloat(out, math.Float64frombits(binary.LittleEndian.Uint64(stored)), 'g', -1, 64)
	case mysql.MYSQL_TYPE_NEWDECIMAL:
		out = appendDecimal(out, stored, int(t.Size), t.Scale)
	case mysql.MYSQL_TYPE_BIT:
		out = appendBits(out, stored, int(t.Size))
	case mysql.MYSQL_TYPE_ENUM:
		if index := littleEndian(stored); index > 0 {
			out = append(out, t.Labels[index-1]...)
		}
	case mysql.MYSQL_TYPE_SET:
		out = appendSet(out, littleEndian(stored), t.Labels)
	case mysql.MYSQL_TYPE_JSON:
		out, err = appendJSON(out, stored)
	case mysql.MYSQL_TYPE_DATE:
		packed := littleEndian(stored)
		out = appendDate(out, packed>>9, packed>>5&15, packed&31)
	case mysql.MYSQL_TYPE_TIME2:
		out = appendTime(out, stored)
	case mysql.MYSQL_TYPE_DATETIME2:
		out = appendDatetime(out, stored)
	case mysql.MYSQL_TYPE_TIMESTAMP2:
		out = appendInstant(out, bigEndian(stored[:4]), micros(stored[4:]))
	case mysql.MYSQL_TYPE_TIME:
		out = appendOldTime(out, stored)
	case mysql.MYSQL_TYPE_DATETIME:
		out = appendOldDatetime(out, stored)
	case mysql.MYSQL_TYPE_TIMESTAMP:
		out = appendInstant(out, littleEndian(stored), 0)
	default:
		out = appendInteger(out, stored, t.Unsigned)
	}
	*scratch = out
	return out, err
}

func (c *Column) year(stored byte) int64 {
	switch {
	case c.twoDigitYear:
		return int64(stored) % 100
	case stored == 0:
		return 0
	}
	return 1900 + int64(stored)
}

// appendSet joins labels as the server does: an empty one at the start gets no comma.
func appendSet(out []byte, members uint64, labels []string) []byte {
	start := len(out)
	for i, label := range labels {
		if members>>i&1 == 0 {
			continue
		}
		if len(out) > start {
			out = append(out, ',')
		}
		out = append(out, label...)
	}
	return out
}

// appendBinary restores the zeros at the end of a value of fixed size, which the log leaves out.
func appendBinary(out, stored []byte, t *event.Type) []byte {
	if t.Kind == event.KindBytes {
		return append(append(out, stored...), make([]byte, int(t.Size)-len(stored))...)
	}
	var b [16]byte
	copy(b[:], stored)
	switch t.Native {
	case "inet4":
		return netip.AddrFrom4([4]byte(b[:4])).AppendTo(out)
	case "inet6":
		return appendInet6(out, b)
	}
	for _, part := range [...][]byte{b[:4], b[4:6], b[6:8], b[8:10]} {
		out = append(hex.AppendEncode(out, part), '-')
	}
	return hex.AppendEncode(out, b[10:])
}

// appendInet6 prints as MariaDB does, which shortens even a single group of zeros.
func appendInet6(out []byte, b [16]byte) []byte {
	group := func(i int) uint64 { return bigEndian(b[2*i:][:2]) }
	gap, gapSize := -1, 0
	for i, run := 0, 0; i < 8; i++ {
		if run++; group(i) != 0 {
			run = 0
		} else if run > gapSize {
			gap, gapSize = i+1-run, run
		}
	}
	for i := 0; i < 8; i++ {
		switch {
		case i == gap:
			if out = append(out, ':'); i == 0 {
				out = append(out, ':')
			}
			i += gapSize - 1
		case i == 6 && gap == 0 && (gapSize == 6 || gapSize == 5 && group(5) == 0xffff):
			return netip.AddrFrom4([4]byte(b[12:])).AppendTo(out)
		default:
			if out = strconv.AppendUint(out, group(i), 16); i < 7 {
				out = append(out, ':')
			}
		}
	}
	return out
}

// inflate reads a value of a compressed column. Its first byte is zero if it was left as it is.
func inflate(stored []byte) ([]byte, error) {
	const withoutWrapper, lengthBytes = 8, 7
	switch {
	case len(stored) == 0:
		return stored, nil
	case stored[0] == 0:
		return stored[1:], nil
	case stored[0]&withoutWrapper == 0:
		return mysql.DecompressMariadbData(stored)
	}
	return io.ReadAll(flate.NewReader(bytes.NewReader(stored[1+stored[0]&lengthBytes:])))
}
