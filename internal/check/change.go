package check

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/config"
	"github.com/sqlsync-io/sqlsync/internal/datadir"
	"github.com/sqlsync-io/sqlsync/internal/parts"
	"github.com/sqlsync-io/sqlsync/internal/view"
	"github.com/sqlsync-io/sqlsync/source"
)

// answerTimeout is how long a reload waits for a source, and a check for a member.
const answerTimeout = 15 * time.Second

// Change finds the mistakes in what differs from a group's earlier definition, which may be nil. It
// asks the source only if that, or its tables, have changed. The stream is "" unless the group has one.
func Change(ctx context.Context, was, next *config.Group, stream string, clustered bool) error {
	c := newGroupCheck(*next)
	listeners := slices.DeleteFunc(slices.Clone(next.Listeners), func(l config.Listener) bool {
		if was == nil || !was.Keys.Equal(next.Keys) {
			return false
		}
		old := was.Listener(l.Name)
		return old != nil && old.Same(l)
	})
	db, err := c.Rehearse(ctx, cmp.Or(stream, c.stream), listeners, clustered)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	if was == nil || !was.SameSource(*next) || !was.SameCapture(*next) {
		if _, err := c.SelectedTables(ctx, db); err != nil {
			return c.SourceError(err)
		}
	}
	var errs []error
	for _, l := range listeners {
		errs = append(errs, c.tryOptions(ctx, l.Rules))
	}
	if was == nil || !was.SameSubscribers(*next) {
		errs = append(errs, c.tryOptions(ctx, next.Subscribers))
	}
	return errors.Join(errs...)
}

// tryOptions tries table options on today's definitions. Where those cannot be read, a mistake
// shows later, as a listener that holds.
func (c *groupCheck) tryOptions(ctx context.Context, rules view.Rules) error {
	rules = slices.DeleteFunc(slices.Clone(rules), func(r view.Rule) bool { return r.IsZero() })
	if len(rules) == 0 || c.Connector != nil {
		return nil
	}
	c.tables = c.describe(ctx, rules.Selection())
	_, _, err := c.show(rules)
	return err
}

// describe returns the definitions of the selected tables, or none if they cannot be read.
func (c *groupCheck) describe(ctx context.Context, selection event.Selection) []*event.Table {
	db, err := parts.NewSource(*c.Group, source.Config{Stream: c.stream, Tables: selection, CopyOnly: true, Log: parts.Quiet})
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

// SameDatabase refuses a new address that is known to lead elsewhere than the old one. If the
// old one no longer answers, the connector's proof of its position decides.
func SameDatabase(ctx context.Context, was, next *config.Group) error {
	if next.Connector != nil {
		return nil
	}
	identity := func(g *config.Group) string {
		ctx, cancel := context.WithTimeout(ctx, answerTimeout/3)
		defer cancel()
		db, err := parts.NewSource(*g, source.Config{Stream: datadir.NewStreamID(), Log: parts.Quiet})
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
