package postgres

import (
	"cmp"
	"context"
	"encoding/binary"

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

// CopyFrom runs a COPY FROM STDIN in the connection's transaction, in one round trip.
func (c *Conn) CopyFrom(ctx context.Context, statement string, data []byte) error {
	return c.CopyStream(ctx, statement, func(to []byte) ([]byte, bool) {
		size := min(len(data), copyMessageSize)
		to, data = append(to, data[:size]...), data[size:]
		return to, len(data) > 0
	})
}

// CopyStream is CopyFrom for data that is made while the server loads it. On another goroutine, next
// appends some of it, and says whether there is more. lib/pq has no binary COPY, so this borrows the
// socket, on which the driver is idle between statements.
func (c *Conn) CopyStream(ctx context.Context, statement string, next func(to []byte) ([]byte, bool)) error {
	defer context.AfterFunc(ctx, func() { _ = c.socket.Close() })()
	query, err := (&pgproto3.Query{String: statement}).Encode(nil)
	if err != nil {
		return err
	}
	// Triggers may send notices, so the server is read while it is written to.
	sent := make(chan error, 1)
	go func() { sent <- c.sendCopy(query, next) }()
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

// sendCopy does not wait for the server, which ignores the rest once it has refused the statement or a row.
func (c *Conn) sendCopy(messages []byte, next func([]byte) ([]byte, bool)) (err error) {
	for more := true; more && err == nil; messages = messages[:0] {
		length := len(messages) + 1
		for messages = append(messages, 'd', 0, 0, 0, 0); more && len(messages)-length < copyMessageSize; {
			messages, more = next(messages)
		}
		if binary.BigEndian.PutUint32(messages[length:], uint32(len(messages)-length)); !more {
			messages = append(messages, 'c', 0, 0, 0, 4)
		}
		_, err = c.socket.Write(messages)
	}
	return err
}
