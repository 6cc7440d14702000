package check

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"

	"github.com/dustin/go-humanize/english"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/arbiter"
	"github.com/sqlsync-io/sqlsync/internal/config"
	"github.com/sqlsync-io/sqlsync/internal/datadir"
	"github.com/sqlsync-io/sqlsync/internal/dialect/inspect"
	"github.com/sqlsync-io/sqlsync/internal/finding"
	"github.com/sqlsync-io/sqlsync/internal/flow"
	"github.com/sqlsync-io/sqlsync/internal/parts"
	"github.com/sqlsync-io/sqlsync/internal/view"
	"github.com/sqlsync-io/sqlsync/listener"
	"github.com/sqlsync-io/sqlsync/source"
)

const paramsOnly = "only its parameters can be checked"

// groupCheck is a group that is looked at, and never opened.
type groupCheck struct {
	parts.Kit
	// stream is the group's own if it has started, and otherwise a new one.
	stream  string
	started bool
	db      parts.Source
	tables  []*event.Table
}

func newGroupCheck(definition config.Group) *groupCheck {
	return &groupCheck{Kit: parts.Trial(&definition), stream: datadir.NewStreamID()}
}

func checkGroup(ctx context.Context, cfg *config.Config, definition config.Group, dir *datadir.Dir) []Subject {
	c := newGroupCheck(definition)
	origin := Subject{Kind: "source", Name: c.Name}
	saved, err := dir.Group(c.Name).ReadStream()
	if err = cmp.Or(err, saved.CheckEngine(definition.Engine)); err != nil {
		origin.add(err)
		saved = datadir.Stream{}
	}
	var keeper []Subject
	if cfg.Cluster != nil && cmp.Or(definition.Arbiter, definition.Source) != "" {
		subject, leased := checkArbiter(ctx, definition, cfg.Cluster.Name)
		keeper, saved.ID = append(keeper, subject), cmp.Or(leased, saved.ID)
	}
	c.stream, c.started = cmp.Or(saved.ID, c.stream), saved.ID != ""
	c.checkSource(ctx, &origin)

	listeners := flow.Map(definition.Listeners, func(l config.Listener) Subject { return c.checkListener(ctx, l) })
	subjects := slices.Concat([]Subject{origin}, keeper, listeners)
	if _, _, err := c.show(definition.Subscribers); err != nil {
		subscribers := Subject{Kind: "subscribers", Name: c.Name}
		subscribers.add(err)
		subjects = append(subjects, subscribers)
	}
	return subjects
}

func checkArbiter(ctx context.Context, g config.Group, cluster string) (s Subject, stream string) {
	ctx, cancel := context.WithTimeout(ctx, subjectTimeout)
	defer cancel()
	address, stream, err := arbiter.Examine(ctx, arbiter.Config{URL: cmp.Or(g.Arbiter, g.Source), Dir: g.Dir, Cluster: cluster, Group: g.Name})
	if s = (Subject{Kind: "arbiter", Name: g.Name, Address: address}); address == "" {
		err = g.ArbiterPlace.Wrap(err)
	}
	s.add(err)
	return s, stream
}

func (c *groupCheck) checkSource(ctx context.Context, s *Subject) {
	ctx, cancel := context.WithTimeout(ctx, subjectTimeout)
	defer cancel()
	definition, log := c.Group, overheard{slog.DiscardHandler, new([]string)}
	settings := source.Config{Stream: c.stream, Tables: append(event.Selection{}, definition.Tables()...), FullRows: definition.Rules().NeedOldRows(), Log: slog.New(log)}
	var err error
	if c.db, err = parts.NewSource(*definition, settings); err != nil {
		s.add(err)
		return
	}
	s.Address = c.db.DefaultID()
	if definition.Connector == nil {
		var use inspect.Use
		if definition.Engine == event.SQLite {
			use.Own = []event.TableName{{Name: event.OwnPrefix + "changes"}}
		}
		reached, found := inspect.Database{URL: definition.Source, Dir: definition.Dir}.Examine(ctx, use)
		if s.add(found); !reached {
			return
		}
	}
	found := c.examineSource(ctx, settings)
	if errors.Is(found, errors.ErrUnsupported) {
		s.Note = paramsOnly
		return
	}
	s.add(append(log.besides(found), found)...)
	if s.Tables = c.tables; len(c.tables) > 0 {
		s.Note = english.Plural(len(c.tables), "table", "")
	}
	for _, table := range c.tables {
		s.add(inspect.Keyless(table))
	}
	if _, examines := parts.Ability[source.Examiner](c.db); examines && len(c.tables) == 0 && len(settings.Tables) > 0 && !finding.HasProblem(found) {
		_, err := c.SelectedTables(ctx, c.db)
		s.add(err)
	}
	s.add(c.checkStream(ctx))
}

// examineSource asks again without each table that is unknown, since a source names only the first.
func (c *groupCheck) examineSource(ctx context.Context, settings source.Config) error {
	var unknowns []error
	for db := c.db; ; {
		var err error
		if examiner, examines := parts.Ability[source.Examiner](db); examines {
			c.tables, err = examiner.Examine(ctx)
		} else {
			_, err = c.SelectedTables(ctx, db)
			if _, lists := parts.Ability[source.Lister](db); !lists {
				return errors.ErrUnsupported
			}
		}
		unknown, has := errors.AsType[*source.UnknownTableError](err)
		if !has {
			return errors.Join(append(unknowns, err)...)
		}
		unknowns = append(unknowns, c.SourceError(unknown))
		others := slices.DeleteFunc(slices.Clone(settings.Tables), func(p event.Pattern) bool { return p.String() == unknown.Pattern })
		if len(others) == len(settings.Tables) {
			return errors.Join(unknowns...)
		}
		settings.Tables = others
		if db, err = parts.NewSource(*c.Group, settings); err != nil {
			return errors.Join(append(unknowns, err)...)
		}
	}
}

// checkStream looks for a stream that has started on a source which would show it.
func (c *groupCheck) checkStream(ctx context.Context) error {
	if _, keeps := parts.Ability[source.LogKeeper](c.db); !keeps || !c.started {
		return nil
	}
	streams, err := c.db.Streams(ctx)
	if err != nil || slices.Contains(streams, c.stream) {
		return err
	}
	return fmt.Errorf("the source holds nothing of this group's stream %s: correct the URL or, if the stream was removed, run sqlsync teardown and copy again", c.stream)
}

// show returns the source's tables as some rules show them.
func (c *groupCheck) show(rules view.Rules) (v *view.View, shown []*event.Table, err error) {
	if v, err = c.NewView(rules); err != nil || len(rules) == 0 {
		return v, nil, config.Place{}.Wrap(err)
	}
	var found []error
	var names []event.TableName
	for _, table := range c.tables {
		i := slices.IndexFunc(rules, func(r view.Rule) bool { return r.Pattern.Matches(table.TableName) })
		if i < 0 {
			continue
		}
		names = append(names, table.TableName)
		if table, err := v.Table(table); err != nil {
			found = append(found, c.PlaceOfTable(rules[i].Pattern.String()).Wrap(err))
		} else {
			shown = append(shown, table)
		}
	}
	found = append(found, c.PlaceOfTable(rules[0].Pattern.String()).Wrap(v.CheckNames(names)))
	if len(c.tables) > 0 && len(names) == 0 {
		found = append(found, finding.Warnf("no table of the source matches %v", rules.Selection()))
	}
	return v, shown, errors.Join(found...)
}

func (c *groupCheck) checkListener(ctx context.Context, definition config.Listener) Subject {
	ctx, cancel := context.WithTimeout(ctx, subjectTimeout)
	defer cancel()
	s := Subject{Kind: "listener", Name: c.Name + "/" + definition.Name, Address: definition.Type}
	v, tables, err := c.show(definition.Rules)
	s.add(err)
	l, err := c.NewListener(ctx, definition, c.stream, c.db, v.Source(c.db))
	if err != nil {
		s.add(err)
		return s
	}
	if addressed, has := l.(interface{ Address() string }); has {
		s.Address = addressed.Address()
	}
	examiner, examines := l.(listener.Examiner)
	checker, checks := l.(listener.Checker)
	switch {
	case examines:
		if s.add(examiner.Examine(ctx, tables)); len(c.tables) == 0 {
			s.Note = "checked without the source's tables"
		}
	case checks && !c.started && len(tables) > 0:
		names := make([]event.TableName, len(tables))
		for i, table := range tables {
			names[i] = table.TableName
		}
		s.add(checker.Check(ctx, names))
	default:
		s.Note = paramsOnly
	}
	s.add(parts.CloseListener(l))
	return s
}
