package mysql

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"slices"

	"github.com/sqlsync-io/sqlsync/dbsync/internal/target"
	"github.com/sqlsync-io/sqlsync/internal/dialect/mysql"
)

// requestSize is the most SQL that shares a round trip. The server keeps what it has parsed, which
// is many times larger, until a request ends.
const requestSize = 1 << 20

// A report follows every statement, because the driver drops the count of warnings. In MySQL a
// SELECT clears the warnings, and SHOW the count of rows; hence the order.
const (
	showWarnings = "GET DIAGNOSTICS @sqlsync_rows=ROW_COUNT;SHOW WARNINGS"
	showOutcome  = "SELECT @sqlsync_rows,LAST_INSERT_ID(),@@warning_count"
	// showBriefly stands for both, but does not tell what a warning is about.
	showBriefly = "SELECT ROW_COUNT(),LAST_INSERT_ID(),@@warning_count"
)

// aboutSyntax lists the warnings that are not about data: deprecated, and unsafe to log as text.
var aboutSyntax = []int{1287, 1592, 1681}

type outcome struct {
	rows    int    // found or written
	counter uint64 // LAST_INSERT_ID()
}

// request is statements that share a round trip. The server stops at an error, but not at a warning.
type request struct {
	queries []mysql.Query
	size    int
	// warning is the first that is about data.
	warning error
}

func (r *request) add(queries ...mysql.Query) {
	for _, q := range queries {
		r.queries, r.size = append(r.queries, q), r.size+len(q.SQL)+len(";")
	}
}

func (r *request) warn(format string, args ...any) {
	if r.warning == nil {
		r.warning = failure{target.BadData, fmt.Sprintf(format, args...)}
	}
}

// report takes a warning for an error, unless it is for the invalid value of a lenient column.
func (r *request) report(brief bool, lenient enumColumns, done func(outcome)) []mysql.Query {
	listed := 0
	scanWarning := func(rows *sql.Rows) error {
		var level, message string
		var code int
		err := rows.Scan(&level, &code, &message)
		if listed++; !slices.Contains(aboutSyntax, code) && !lenient.explains(message) {
			r.warn("%s %d: %s", level, code, message)
		}
		return err
	}
	scanOutcome := func(rows *sql.Rows) error {
		var o outcome
		var warnings int
		err := rows.Scan(&o.rows, &o.counter, &warnings)
		if warnings > listed {
			r.warn("the target gave %d warnings but shows %d; raise its max_error_count to 1024", warnings, listed)
		}
		done(o)
		return err
	}
	if brief {
		return []mysql.Query{{SQL: showBriefly, Scan: scanOutcome}}
	}
	return []mysql.Query{{SQL: showWarnings, Scan: scanWarning}, {SQL: showOutcome, Scan: scanOutcome}}
}

func (r *request) send(ctx context.Context, conn *mysql.Conn) error {
	_, err := conn.Ask(ctx, r.queries...)
	return cmp.Or(err, r.warning)
}

// sender fills one request while the server works on the one before. After an error, as after
// flush, none is under way or waiting.
type sender struct {
	*mysql.Conn
	filling *request
	// underWay gives the result of the request that was sent, and is nil if there is none.
	underWay chan error
	// brief is set while warnings need no explanation.
	brief bool
}

func (b *statement) packetSize() int {
	const header, separators = 4, 3
	return header + len(b.sql) + len(showWarnings) + len(showOutcome) + separators
}

func (s *sender) fits(b *statement) bool { return b.packetSize() <= s.MaxPacket }

// queue has a statement sent by the next flush at the latest. For a query, scan is called for each
// row; then done is called. Another goroutine may call them.
func (s *sender) queue(ctx context.Context, b *statement, lenient enumColumns, scan mysql.Scan, done func(outcome)) error {
	if !s.fits(b) {
		return cmp.Or[error](s.flush(ctx), failure{target.BadData, fmt.Sprintf(
			"a row of %s needs a statement of %d bytes, but the target's max_allowed_packet is %d; raise that setting and restart the listener",
			b.Name, b.packetSize(), s.MaxPacket)})
	}
	if err := s.makeRoom(ctx, b.packetSize()); err != nil {
		return err
	}
	s.filling.add(mysql.Query{SQL: string(b.sql), Scan: scan, Silent: scan == nil})
	s.filling.add(s.filling.report(s.brief && lenient == nil, lenient, done)...)
	return nil
}

// makeRoom sends the request off if so many more bytes would overfill it.
func (s *sender) makeRoom(ctx context.Context, size int) error {
	if s.filling.size == 0 || s.filling.size+size <= min(requestSize, s.MaxPacket) {
		return nil
	}
	full, err := s.take()
	if err == nil {
		result := make(chan error, 1)
		go func() { result <- full.send(ctx, s.Conn) }()
		s.underWay = result
	}
	return err
}

// take waits for the request that is under way, and returns the one that has been filled.
func (s *sender) take() (filled *request, err error) {
	if s.underWay != nil {
		err, s.underWay = <-s.underWay, nil
	}
	filled, s.filling = s.filling, new(request)
	return filled, err
}

// flush returns once all that was queued is done.
func (s *sender) flush(ctx context.Context) error {
	last, err := s.take()
	if err != nil {
		return err
	}
	return last.send(ctx, s.Conn)
}

// complete flushes a write, and returns how many rows it found.
func (s *sender) complete(ctx context.Context, queue func(found *int) error) (found int, err error) {
	if err = queue(&found); err == nil {
		err = s.flush(ctx)
	}
	return found, err
}

func addRowsTo(found *int) func(outcome) { return func(o outcome) { *found += o.rows } }

// run sends a statement at once.
func (s *sender) run(ctx context.Context, b *statement, lenient enumColumns, scan mysql.Scan) (o outcome, err error) {
	if err = s.queue(ctx, b, lenient, scan, func(got outcome) { o = got }); err == nil {
		err = s.flush(ctx)
	}
	return o, err
}

// change runs a statement that returns no rows, and returns how many it found or wrote.
func (s *sender) change(ctx context.Context, b *statement) (int, error) {
	o, err := s.run(ctx, b, nil, nil)
	return o.rows, err
}
