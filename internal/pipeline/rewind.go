package pipeline

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/eventqueue"
	"github.com/sqlsync-io/sqlsync/internal/control"
	"github.com/sqlsync-io/sqlsync/listener"
)

func (s *Service) resyncListener(ctx context.Context, c control.Command) error {
	p := s.pipeline()
	a := p.attachment(c.Listener)
	if err := cmp.Or(a.refused.Failure(), a.CheckResync()); err != nil {
		return p.listenerError(a, err)
	}
	var tables event.Selection
	for _, text := range c.Args["tables"] {
		pattern, err := event.ParsePattern(text)
		if err != nil {
			return err
		}
		if !slices.ContainsFunc(a.among(p.capturedTables()), pattern.Matches) {
			return fmt.Errorf("listener %s/%s has no table that matches %q: name its tables as the source does", p.name, a.Name, text)
		}
		tables = append(tables, pattern)
	}
	return s.whileHalted(ctx, a, "the listener copies its tables again", func() error { return a.Resync(tables) })
}

func (s *Service) rewindListener(ctx context.Context, c control.Command) error {
	p := s.pipeline()
	a := p.attachment(c.Listener)
	if _, owns := a.Listener.(listener.CheckpointOwner); owns {
		return fmt.Errorf("listener %s/%s cannot be rewound, because it applies each change exactly once, and old values must not replace newer ones: "+
			"to copy its tables again, run: sqlsync listener resync %[1]s/%[2]s", p.name, a.Name)
	}
	destination, err := control.ParseDestination(c.Args.Get("to"))
	if err != nil {
		return err
	}
	position, err := destination(p.queue)
	if err == nil {
		err = s.whileHalted(ctx, a, "rewound the listener", func() error { return a.Rewind(ctx, position) })
	}
	if errors.Is(err, eventqueue.ErrTrimmed) {
		return fmt.Errorf("the queue of group %s no longer reaches back that far: rewind --to start, or run sqlsync listener resync; the group's retention says how long delivered events are kept", p.name)
	}
	return err
}

// whileHalted ends a listener's run, changes its cursor, and gives it another run unless it is stopped.
func (s *Service) whileHalted(ctx context.Context, a *attachment, news string, change func() error) error {
	p := s.pipeline()
	if err := a.refused.Failure(); err != nil {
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
