// Package poll is the source of type "poll". It finds the changes to tables, views and queries by
// reading them again and again, and so needs no more than the right to read.
package poll

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/source"
)

// poller traverses in full only.
type poller struct {
	settings
	database  database
	selection event.Selection
	log       *slog.Logger

	// These last from Init to Destroy.
	session        session
	relations      map[event.TableName]*relation
	page, nextPage page
	warned         map[event.TableName]bool

	// aside is for those who ask beside the traversals.
	aside struct {
		sync.Mutex
		session session
		running bool
	}
}

// cursorPoller has a cursor column too.
type cursorPoller struct{ *poller }

var _ interface {
	source.Traverser
	source.Incremental
	source.Initializer
	source.Destroyer
	source.Scheduled
	source.Fetcher
	source.Identifier
	source.Namer
} = cursorPoller{}

// New is the source.Factory of the type "poll".
func New(_ context.Context, params source.Params) (source.Source, error) {
	p := &poller{selection: params.Tables, log: params.Log, warned: map[event.TableName]bool{}}
	if err := params.Decode(&p.settings); err != nil {
		return nil, err
	}
	if err := p.complete(params.Tables); err != nil {
		return nil, err
	}
	var err error
	if p.database, err = open(p.URL, p.Password, params.Dir); err != nil {
		return nil, fmt.Errorf("url: %w", err)
	}
	if p.hasCursor() {
		return cursorPoller{p}, nil
	}
	return p, nil
}

func (p *poller) DefaultID() string { return "poll " + p.database.address }

func (p *poller) Name() string { return p.database.name }

func (p *poller) Init(ctx context.Context) error {
	connected, err := p.database.connect(ctx)
	if err != nil {
		return err
	}
	p.session = connected
	p.aside.Lock()
	defer p.aside.Unlock()
	p.aside.running = true
	return nil
}

func (p *poller) Destroy() error {
	p.aside.Lock()
	defer p.aside.Unlock()
	p.aside.running, p.page, p.nextPage = false, page{}, page{}
	return errors.Join(hangUp(&p.session), hangUp(&p.aside.session))
}

func hangUp(s *session) error {
	old := *s
	if *s = nil; old == nil {
		return nil
	}
	return old.Close()
}

// use connects again if need be: with on_error: carry_on, no Init follows a failure.
func (p *poller) use(ctx context.Context, s *session, work func(session) error) (err error) {
	if *s == nil {
		if *s, err = p.database.connect(ctx); err != nil {
			*s = nil
			return err
		}
	}
	if err = work(*s); err != nil {
		_ = hangUp(s) // the first error says more
	}
	return err
}

func (p *poller) useAside(ctx context.Context, work func(session) error) error {
	p.aside.Lock()
	defer p.aside.Unlock()
	err := p.use(ctx, &p.aside.session, work)
	if !p.aside.running {
		_ = hangUp(&p.aside.session) // it only read
	}
	return err
}

func (p *poller) Identity(ctx context.Context) (identity string, err error) {
	err = p.useAside(ctx, func(s session) error {
		identity, err = s.identity(ctx)
		return err
	})
	return identity, err
}

func (p *poller) FetchRow(ctx context.Context, table *event.Table, row event.Row) (found event.Row, err error) {
	err = p.useAside(ctx, func(s session) error {
		q := newQuery(s, &relation{Table: table, from: p.fromClause(s, table.TableName, false)})
		for _, place := range table.Key {
			q.compare(place, "=", row.At(place))
		}
		return q.run(ctx, " LIMIT 1", func(row event.Row) { found = append(event.Row{}, row...) })
	})
	return found, err
}
