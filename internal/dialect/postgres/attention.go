package postgres

import (
	"context"
	"io"
	"sync/atomic"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"
)

// attention counts the callers that wait for a connection. The socket cannot tell: after a slow
// write pgconn may leave a read pending on it, and an idle connection would then look half-open.
type attention struct{ atomic.Int32 }

const attentionKey = "attention"

func (a *attention) frontend(r io.Reader, w io.Writer) *pgproto3.Frontend {
	return pgproto3.NewFrontend(attended{a, r.Read}, attended{a, w.Write})
}

// attended is one direction of a connection.
type attended struct {
	waiting  *attention
	transfer func([]byte) (int, error)
}

func (a attended) Read(p []byte) (int, error) {
	a.waiting.Add(1)
	defer a.waiting.Add(-1)
	return a.transfer(p)
}

func (a attended) Write(p []byte) (int, error) { return a.Read(p) }

// Hijack takes an idle connection's socket from pgconn. From then on, any read counts as waiting.
func Hijack(ctx context.Context, conn *pgconn.PgConn) (*pgconn.HijackedConn, error) {
	if err := conn.SyncConn(ctx); err != nil {
		return nil, err
	}
	conn.CustomData()[attentionKey].(*attention).Add(1)
	return conn.Hijack()
}
