package postgres

import (
	"context"
	"encoding/binary"

	"github.com/jackc/pgx/v5/pgproto3"
)

// COPY's binary format starts with a signature, no flags and no extension, and ends with a row of -1 fields.
const (
	CopyHeader  = "PGCOPY\n\xff\r\n\x00" + "\x00\x00\x00\x00" + "\x00\x00\x00\x00"
	CopyTrailer = "\xff\xff"
)

// copyMessageSize is small enough for the server to start on the rows while more arrive.
const copyMessageSize = 128 << 10

// CopyFrom runs one COPY FROM STDIN, in one round trip. It uses the simple protocol, which every
// pooler follows. lib/pq has no binary COPY.
func (c *Conn) CopyFrom(ctx context.Context, s Statement) error {
	p := c.Pipeline(ctx)
	p.add(&pgproto3.Query{String: s.SQL})
	p.sendInput(s.Input)
	_, err := p.await()
	return err
}

// sendInput does not wait for the server, which ignores the rest once it has refused the statement or a row.
func (p *Pipeline) sendInput(next func([]byte) ([]byte, bool)) {
	for more := true; more && !p.Failed(); p.flush(sendAt) {
		length := len(p.out) + 1
		for p.out = append(p.out, 'd', 0, 0, 0, 0); more && len(p.out)-length < copyMessageSize; {
			p.out, more = next(p.out)
		}
		binary.BigEndian.PutUint32(p.out[length:], uint32(len(p.out)-length))
	}
	p.add(&pgproto3.CopyDone{})
}
