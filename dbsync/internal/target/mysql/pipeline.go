package mysql

import (
	"cmp"
	"context"

	"github.com/sqlsync-io/sqlsync/dbsync/internal/target"
	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/dialect"
	"github.com/sqlsync-io/sqlsync/internal/dialect/mysql"
)

// foundOne fails, and so ends its request, unless the statement before it found one row.
const (
	foundOne       = "SELECT (SELECT 1 UNION SELECT ROW_COUNT())"
	errTooManyRows = 1242
)

// MariaDB reads quoted text faster if it need not look for the ends of characters. Literals and
// names are UTF-8 all the same, in which no character holds the byte of a quote or a backslash.
const (
	sendBytes = "SET character_set_client = binary;"
	sendText  = "SET character_set_client = utf8mb4;"
)

// pipeline queues writes, and leaves their counts to be checked as the answers come.
type pipeline struct {
	ctx     context.Context
	session *session
	// err ends the writing.
	err error
	// surplus is for each write how many more rows it has found than it should. It is read only
	// when no request is under way.
	surplus []*int
}

func (s *session) BeginPipeline(ctx context.Context, guard string) target.Pipeline {
	s.trail, s.brief = s.config.TrailOf(ctx), s.warnsOnlyOfData
	begin := "START TRANSACTION;"
	if s.Engine == event.MariaDB {
		begin, s.restore = begin+sendBytes, sendText
	}
	s.filling.add(append(s.PrimaryCheck(), mysql.Query{SQL: begin + guard + ";" + foundOne})...)
	return &pipeline{ctx: ctx, session: s}
}

// expect queues a write, which adds the rows that it finds to a count.
func (p *pipeline) expect(rows int, write func(found *int) error) {
	if p.err == nil {
		surplus := -rows
		p.surplus, p.err = append(p.surplus, &surplus), write(&surplus)
	}
}

// await runs a write that needs the server's answers to go on.
func (p *pipeline) await(rows int, write func() (int, error)) {
	p.expect(rows, func(found *int) error {
		if err := p.session.flush(p.ctx); err != nil {
			return err
		}
		n, err := write()
		*found += n
		return err
	})
}

func (p *pipeline) Insert(into *target.Table, rows []event.Row) {
	p.expect(len(rows), func(found *int) error { return p.session.queueInsert(p.ctx, quoted(into), rows, found) })
}

func (p *pipeline) Update(of *target.Table, by, set []int, olds, news []event.Row) {
	s, t := p.session, quoted(of)
	switch {
	case len(olds) < 2 || !t.canUpsert(by, set) || t.invalidEnums(set, news) != nil:
		p.expect(len(olds), func(found *int) error { return s.queueUpdate(p.ctx, t, by, set, olds, news, found) })
	case s.respellable(t, set, news) != nil:
		p.await(len(olds), func() (int, error) { return s.Update(p.ctx, of, by, set, olds, news) })
	default:
		p.expect(len(olds), func(found *int) error { return s.queueUpsert(p.ctx, t, by, set, olds, news, found) })
	}
}

func (p *pipeline) Delete(of *target.Table, by []int, rows []event.Row, expected int) {
	p.expect(expected, func(found *int) error { return p.session.queueDelete(p.ctx, quoted(of), by, rows, found) })
}

func (p *pipeline) DeleteExact(of *target.Table, rows []event.Row, expected int) {
	p.await(expected, func() (int, error) { return p.session.DeleteExact(p.ctx, of, rows) })
}

func (p *pipeline) UpdateExact(of *target.Table, old, row event.Row) {
	p.expect(1, func(found *int) error { return p.session.queueUpdateExact(p.ctx, quoted(of), old, row, found) })
}

// finish reads the stamps in the round trip of the last writes, if there is room.
func (p *pipeline) finish(stamped []event.TableName) ([]dialect.Stamp, error) {
	s := p.session
	if err := s.makeRoom(p.ctx, mysql.StampSize*(1+len(stamped))); err != nil {
		return nil, err
	}
	last, err := s.take()
	if err != nil {
		return nil, err
	}
	stamps, err := mysql.Stamps(p.ctx, s.Conn, stamped, last.queries...)
	return stamps, cmp.Or(err, last.warning)
}

func (p *pipeline) Finish(stamped []event.TableName) (stamps []dialect.Stamp, err error) {
	if err = p.err; err == nil {
		stamps, err = p.finish(stamped)
	}
	if p.session.brief = false; mysql.ErrorNumber(err) == errTooManyRows {
		return nil, target.ErrUnexpected
	}
	for _, surplus := range p.surplus {
		if err == nil && *surplus != 0 {
			return nil, target.ErrUnexpected
		}
	}
	return stamps, err
}
