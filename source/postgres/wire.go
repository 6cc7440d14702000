package postgres

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"errors"

	"github.com/sqlsync-io/sqlsync/event"
)

// epochMicros is 2000-01-01, from which the server counts time, in Unix microseconds.
const epochMicros = 946_684_800_000_000

var errMalformed = errors.New("the source sent a message that cannot be read")

// cursor reads the fields of a message without copying. Past the end it gives zeros, and is bad.
type cursor struct {
	rest []byte
	bad  bool
}

var zeros [8]byte

func (c *cursor) take(n int) []byte {
	if n < 0 || n > len(c.rest) {
		c.rest, c.bad = nil, true
		return zeros[:]
	}
	taken := c.rest[:n]
	c.rest = c.rest[n:]
	return taken
}

func (c *cursor) byte() byte     { return c.take(1)[0] }
func (c *cursor) uint16() uint16 { return binary.BigEndian.Uint16(c.take(2)) }
func (c *cursor) uint32() uint32 { return binary.BigEndian.Uint32(c.take(4)) }
func (c *cursor) uint64() uint64 { return binary.BigEndian.Uint64(c.take(8)) }

// counted reads bytes that follow their length.
func (c *cursor) counted() []byte { return c.take(int(c.uint32())) }

func (c *cursor) string() string {
	text := c.take(bytes.IndexByte(c.rest, 0))
	c.take(1)
	return string(text)
}

// appendBytea adds the bytes for which a text such as \x00ff stands.
func appendBytea(row event.Row, text []byte) (event.Row, error) {
	digits, found := bytes.CutPrefix(text, []byte(`\x`))
	if !found {
		return nil, errMalformed
	}
	return hex.AppendDecode(row.AppendHeader(event.Plain, len(digits)/2), digits)
}
