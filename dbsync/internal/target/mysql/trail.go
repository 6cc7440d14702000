package mysql

import (
	"context"
	"database/sql"
	"regexp"
)

// The binlog keeps a savepoint's name, if its transaction has written by then. So a trail takes no
// table and no privilege.

var commitsByItself = regexp.MustCompile(`^(?i)\s*(ALTER|CREATE|DROP|RENAME|TRUNCATE)\s`)

// markSQL marks what the transaction has written.
func (s *session) markSQL() string {
	if s.trail.IsZero() {
		return ""
	}
	return "SAVEPOINT " + s.trail.Mark() + ";"
}

// ExecContext marks the writes that DDL commits.
func (s *session) ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error) {
	if commitsByItself.MatchString(query) {
		query = s.markSQL() + query
	}
	return s.Conn.ExecContext(ctx, query, args...)
}

// Streams knows of none, since a stream leaves nothing on the server.
func (*session) Streams(context.Context) ([]string, error) { return nil, nil }
