package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/config"
	"github.com/sqlsync-io/sqlsync/internal/view"
	"github.com/sqlsync-io/sqlsync/source"
)

// vetTimeout is how long a reload waits for a source's answer.
const vetTimeout = 15 * time.Second

var quiet = slog.New(slog.DiscardHandler)

// rehearse makes the source and some listeners once, and runs none of them.
func (g *group) rehearse(ctx context.Context, listeners []config.Listener, shared bool) (connector, error) {
	definition, id := g.definition(), cmp.Or(g.bound().ID, newStreamID())
	db, err := newSource(*definition, source.Config{Stream: id, FullRows: definition.Rules().NeedOldRows(), Shared: shared, Log: quiet})
	if err != nil {
		return db, err
	}
	return db, each(listeners, func(definition config.Listener) error {
		l, err := g.newListener(ctx, definition, id, db, db)
		if err != nil {
			return err
		}
		return closeListener(l)
	})
}

// vet finds the mistakes in what differs from an earlier definition, which may be nil. It asks the
// source only if that, or its tables, have changed, and leaves nothing on it.
func (g *group) vet(ctx context.Context, was *config.Group, shared bool) error {
	next := g.definition()
	listeners := slices.DeleteFunc(slices.Clone(next.Listeners), func(l config.Listener) bool {
		if was == nil || !was.Keys.Equal(next.Keys) {
			return false
		}
		old := listenerOf(was, l.Name)
		return old != nil && old.Same(l)
	})
	db, err := g.rehearse(ctx, listeners, shared)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, vetTimeout)
	defer cancel()
	if was == nil || !was.SameSource(*next) || captureOf(was).differs(captureOf(next)) {
		if _, err := g.selectedTables(ctx, db); err != nil {
			return g.sourceError(err)
		}
	}
	var errs []error
	for _, l := range listeners {
		errs = append(errs, g.vetOptions(ctx, l.Rules))
	}
	if was == nil || !was.SameSubscribers(*next) {
		errs = append(errs, g.vetOptions(ctx, next.Subscribers))
	}
	return errors.Join(errs...)
}

// vetOptions tries table options on today's definitions. Where those cannot be read, a mistake
// shows later, as a listener that holds.
func (g *group) vetOptions(ctx context.Context, rules view.Rules) error {
	rules = slices.DeleteFunc(slices.Clone(rules), func(r view.Rule) bool { return r.IsZero() })
	if len(rules) == 0 || g.definition().Connector != nil {
		return nil
	}
	v, err := view.New(rules, make([]byte, secretBytes))
	if err != nil {
		return config.Place{}.Wrap(err)
	}
	var names []event.TableName
	for _, table := range g.describe(ctx, rules.Selection()) {
		names = append(names, table.TableName)
		if _, err := v.Table(table); err != nil {
			i := slices.IndexFunc(rules, func(r view.Rule) bool { return r.Pattern.Matches(table.TableName) })
			return g.definition().PlaceOfTable(rules[i].Pattern.String()).Wrap(err)
		}
	}
	return g.definition().PlaceOfTable(rules[0].Pattern.String()).Wrap(v.CheckNames(names))
}

// describe returns the definitions of the selected tables, or none if they cannot be read.
func (g *group) describe(ctx context.Context, selection event.Selection) []*event.Table {
	db, err := newSource(*g.definition(), source.Config{Stream: newStreamID(), Tables: selection, CopyOnly: true, Log: quiet})
	if err != nil {
		return nil
	}
	names, err := db.Tables(ctx)
	if err != nil {
		return nil
	}
	snapshot, err := db.Snapshot(ctx, names)
	if err != nil {
		return nil
	}
	defer snapshot.Close()
	return snapshot.Tables()
}

// checkSameDatabase refuses a new address that is known to lead elsewhere than the old one. If the
// old one no longer answers, the connector's proof of its position decides.
func checkSameDatabase(ctx context.Context, was, next *config.Group) error {
	if next.Connector != nil {
		return nil
	}
	identity := func(g *config.Group) string {
		ctx, cancel := context.WithTimeout(ctx, vetTimeout/3)
		defer cancel()
		db, err := newSource(*g, source.Config{Stream: newStreamID(), Log: quiet})
		if err != nil {
			return ""
		}
		id, _ := db.Identity(ctx) // a failure leaves it empty
		return id
	}
	if a, b := identity(was), identity(next); a != "" && b != "" && a != b {
		return next.SourcePlace.Wrap(fmt.Errorf("groups.%s.source now names another database, which cannot change while the node runs: "+
			"give a new source a new group, or restart the node if this is the old one's successor", next.Name))
	}
	return nil
}
