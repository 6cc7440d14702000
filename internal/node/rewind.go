package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/eventqueue"
	"github.com/sqlsync-io/sqlsync/listener"
)

// The verbs that give a listener something again.
const (
	// ResyncListener copies the listener's tables again: those that match an argument "tables", or all.
	ResyncListener Verb = "resync"
	// RewindListener moves the listener back to the argument "to", which ParseDestination reads.
	RewindListener Verb = "rewind"
)

func init() {
	define(ResyncListener, operation{route: "POST " + listenerPath + "/resync", exclusive: true, do: configured((*service).resyncListener)})
	define(RewindListener, operation{route: "POST " + listenerPath + "/rewind", exclusive: true, do: configured((*service).rewindListener)})
}

func (s *service) resyncListener(ctx context.Context, c Command) error {
	p := s.pipeline()
	a := p.attachment(c.Listener)
	if err := cmp.Or(a.refused.failure(), a.CheckResync()); err != nil {
		return p.listenerError(a, err)
	}
	var tables event.Selection
	for _, text := range c.Args["tables"] {
		pattern, err := event.ParsePattern(text)
		if err != nil {
			return err
		}
		if !slices.ContainsFunc(a.among(p.capturedTables()), pattern.Matches) {
			return fmt.Errorf("listener %s/%s has no table that matches %q: name its tables as the source does", p.Name, a.Name, text)
		}
		tables = append(tables, pattern)
	}
	return s.whileHalted(ctx, a, "the listener copies its tables again", func() error { return a.Resync(tables) })
}

func (s *service) rewindListener(ctx context.Context, c Command) error {
	p := s.pipeline()
	a := p.attachment(c.Listener)
	if _, owns := a.Listener.(listener.CheckpointOwner); owns {
		return fmt.Errorf("listener %s/%s cannot be rewound, because it applies each change exactly once, and old values must not replace newer ones: "+
			"to copy its tables again, run: sqlsync listener resync %[1]s/%[2]s", p.Name, a.Name)
	}
	destination, err := ParseDestination(c.Args.Get("to"))
	if err != nil {
		return err
	}
	position, err := destination(p.queue)
	if err == nil {
		err = s.whileHalted(ctx, a, "rewound the listener", func() error { return a.Rewind(ctx, position) })
	}
	if errors.Is(err, eventqueue.ErrTrimmed) {
		return fmt.Errorf("the queue of group %s no longer reaches back that far: rewind --to start, or run sqlsync listener resync; the group's retention says how long delivered events are kept", p.Name)
	}
	return err
}

// whileHalted ends a listener's run, changes its cursor, and gives it another run unless it is stopped.
func (s *service) whileHalted(ctx context.Context, a *attachment, news string, change func() error) error {
	p := s.pipeline()
	if err := a.refused.failure(); err != nil {
		return p.listenerError(a, err)
	}
	if err := p.requireStarted(); err != nil {
		return err
	}
	// A lease that cannot be written is found out before anything has changed.
	if err := p.lease.Record(ctx); err != nil {
		return err
	}
	a.halt()
	err := change()
	if err == nil {
		a.Log.Info(news)
		err = p.lease.Record(ctx)
	}
	return errors.Join(err, s.revive(a.Name))
}

// Destination finds the position after which a rewound listener goes on.
type Destination func(*eventqueue.Queue) (event.Position, error)

// ParseDestination reads "start", a time or a bookmark. Delivery is by whole transactions, so the
// one that holds a bookmark comes again.
func ParseDestination(text string) (Destination, error) {
	if text == "start" {
		return (*eventqueue.Queue).Earliest, nil
	}
	if at, err := time.Parse(time.RFC3339, text); err == nil {
		return func(q *eventqueue.Queue) (event.Position, error) { return q.PositionAt(at) }, nil
	}
	bookmark, err := event.ParseBookmark(text)
	switch {
	case err != nil:
		return nil, errors.New("a rewind goes to start, to an event's id, or to a time with its zone, such as 2027-01-31T09:30:00Z")
	case bookmark.Copied:
		return nil, errors.New("that is the id of a copied row, which was never in the queue: give the id of a change, or run sqlsync listener resync")
	case !bookmark.IsEnd() && bookmark.Position > 0:
		bookmark.Position--
	}
	return func(*eventqueue.Queue) (event.Position, error) { return bookmark.Position, nil }, nil
}
