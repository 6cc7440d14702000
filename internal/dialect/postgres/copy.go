package postgres

import (
	"cmp"
	"context"
	"encoding/binary"
	"net"
	"slices"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"
)

// COPY's binary format starts with a signature, no flags and no extension, and ends with a row of -1 fields.
const (
	CopyHeader  = "PGCOPY\n\xff\r\n\x00" + "\x00\x00\x00\x00" + "\x00\x00\x00\x00"
	CopyTrailer = "\xff\xff"
)

// copyMessageSize is small enough for the server to start on the rows while more arrive.
const copyMessageSize = 128 << 10

// CopyFrom runs a COPY FROM STDIN in the connection's transaction, in one round trip. lib/pq has
// no binary COPY, so this borrows the socket, on which the driver is idle between statements.
func (c *Conn) CopyFrom(ctx context.Context, statement string, data []byte) error {
	defer context.AfterFunc(ctx, func() { _ = c.socket.Close() })()
	query, err := (&pgproto3.Query{String: statement}).Encode(nil)
	if err != nil {
		return err
	}
	// A server that has refused the statement or a row ignores the rest of these.
	messages := net.Buffers{query}
	for part := range slices.Chunk(data, copyMessageSize) {
		messages = append(messages, binary.BigEndian.AppendUint32([]byte{'d'}, uint32(4+len(part))), part)
	}
	messages = append(messages, []byte{'c', 0, 0, 0, 4})

	// Triggers may send notices, so the server is read while it is written to.
	sent := make(chan error, 1)
	go func() {
		_, err := messages.WriteTo(c.socket)
		sent <- err
	}()
	var refusal error
	for {
		switch message, err := c.frontend.Receive(); m := message.(type) {
		case nil:
			_ = c.socket.Close() // ends the writing
			return cmp.Or(ctx.Err(), refusal, err, <-sent)
		case *pgproto3.ErrorResponse:
			refusal = pgconn.ErrorResponseToPgError(m)
		case *pgproto3.ReadyForQuery:
			return cmp.Or(<-sent, refusal)
		}
	}
}
