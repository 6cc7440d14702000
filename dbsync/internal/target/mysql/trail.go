package mysql

import (
	"context"
	"database/sql"
	"regexp"
)

// The binlog keeps a savepoint's name, if its transaction has written by then, and the comments
// of a statement that commits by itself. So a trail takes no table and no privilege.

var commitsByItself = regexp.MustCompile(`^(?i)\s*(ALTER|CREATE|DROP|RENAME|TRUNCATE)\s`)

// markSQL marks what the transaction has written.
func (s *session) markSQL() string {
	if s.trail.IsZero() {
		return ""
	}
	return "SAVEPOINT " + s.trail.Mark() + ";"
}

// ExecContext marks DDL, and the writes that it commits.
func (s *session) ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error) {
	if !s.trail.IsZero() && commitsByItself.MatchString(query) {
		query = s.markSQL() + "/* " + s.trail.Mark() + " */ " + query
	}
	return s.Conn.ExecContext(ctx, query, args...)
}

// Streams knows of none, since a stream leaves nothing on the server.
func (*session) Streams(context.Context) ([]string, error) { return nil, nil }
