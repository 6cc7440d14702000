package mysql

import (
	"context"
	"time"

	"github.com/sqlsync-io/sqlsync/internal/dialect"
)

// Transport describes the connection.
func (c *Conn) Transport(ctx context.Context) dialect.Transport {
	t := dialect.Transport{Host: c.Endpoint.Host}
	if settings := c.Endpoint.TLS; settings != nil {
		t.Encrypted, t.Verified = true, !settings.InsecureSkipVerify || settings.VerifyConnection != nil
		var name, end string
		if c.QueryRowContext(ctx, "SHOW SESSION STATUS LIKE 'Ssl_server_not_after'").Scan(&name, &end) == nil {
			t.Expires, _ = time.Parse("Jan _2 15:04:05 2006 MST", end) // a failure leaves it unknown
		}
	}
	return t
}
