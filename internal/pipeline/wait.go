package pipeline

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/sqlsync-io/sqlsync/connection"
	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/control"
	"github.com/sqlsync-io/sqlsync/internal/dispatch"
	"github.com/sqlsync-io/sqlsync/internal/flow"
	"github.com/sqlsync-io/sqlsync/internal/parts"
	"github.com/sqlsync-io/sqlsync/source"
)

const (
	watchInterval = 250 * time.Millisecond
	// stallLimit is how long a run that is meant to end puts up with a queue that cannot empty.
	stallLimit = 10 * time.Second
)

// wait begins again if a reload or a command has replaced what it was waiting for.
func (s *Service) wait(ctx context.Context) error {
	for {
		p := s.pipeline()
		awaited := p.attached()
		err := p.wait(ctx)
		if err == nil || ctx.Err() != nil && s.stopping.Err() == nil {
			return err
		}
		release, busy := s.exclude(ctx)
		if errors.Is(busy, control.ErrStopping) && p.failures() == nil {
			return control.ErrStopping
		} else if busy != nil {
			return err
		}
		if release(); s.pipeline() == p && slices.Equal(awaited, p.attached()) {
			return err
		}
	}
}

// wait returns once every started listener has acknowledged all that was committed before the call. Its
// error says who is behind, and why.
func (p *pipeline) wait(ctx context.Context) error {
	position, err := p.barrier(ctx)
	if err == nil {
		if err = p.awaitListeners(ctx, position); err == nil {
			position, err = p.awaitReports(ctx, position)
		}
		p.passed(position)
	}
	if err != nil && p.stopping.Err() != nil && p.failures() == nil {
		return control.ErrStopping
	}
	return err
}

func (p *pipeline) awaitListeners(ctx context.Context, position event.Position) error {
	return flow.Each(p.attached(), func(a *attachment) error {
		ctx, cancel := flow.Until(ctx, a.ended, p.exhausted)
		defer cancel()
		if a.stopped.Load() || a.Wait(ctx, position) == nil || a.stopped.Load() {
			return nil
		}
		return cmp.Or(a.ended.Failure(), p.behind(a))
	})
}

// awaitReports waits for schema changes before a barrier whose events come after it, and returns
// the position that this took.
func (p *pipeline) awaitReports(ctx context.Context, barrier event.Position) (event.Position, error) {
	deferrer, defers := parts.Ability[source.Deferrer](p.source())
	if !defers {
		return barrier, nil
	}
	capturing, cancel := flow.Until(ctx, p.exhausted, p.captured)
	defer cancel()
	position, err := deferrer.Reported(capturing, barrier)
	if err != nil {
		return barrier, cmp.Or(p.sourceTrouble(), p.sourceError(errUnreported))
	}
	return position, p.awaitListeners(ctx, position)
}

func (p *pipeline) barrier(ctx context.Context) (position event.Position, err error) {
	ctx, cancel := flow.Until(ctx, p.exhausted)
	defer cancel()
	attempts := connection.New(p.source().DefaultID())
	attempts.Connected() // a refusal is not a first connect's, so it is retried
	err = p.retry(ctx, attempts, p.Log, "cannot read the source's position, and will retry", func() error {
		if err = p.awaitSource(ctx); err == nil {
			position, err = p.source().Barrier(ctx)
		}
		if errors.Is(err, errors.ErrUnsupported) {
			position, err = p.queue.Head().Position, nil
		}
		return err
	})
	if err == nil {
		return position, nil
	}
	// Before capture has begun, the cause may lie with the listeners.
	reasons := []error{p.sourceTrouble()}
	for _, a := range p.attached() {
		if p.listenerStatus(a).Error != "" {
			reasons = append(reasons, cmp.Or(a.ended.Failure(), p.behind(a)))
		}
	}
	return 0, cmp.Or(errors.Join(reasons...), p.sourceError(cmp.Or(attempts.Err(), errNotConnected)))
}

func (p *pipeline) behind(a *attachment) error {
	s := p.listenerStatus(a)
	text := fmt.Sprintf("listener %s/%s is %s, with %d events queued", p.name, a.Name, s.State, s.QueuedEvents)
	if s.State == dispatch.Copying {
		text += fmt.Sprintf(" and %d of %d tables copied", s.Copy.TablesDone, s.Copy.Tables)
	}
	if s.Error != "" {
		return errors.New(text + ": " + s.Error)
	}
	if trouble := p.sourceTrouble(); trouble != nil {
		return fmt.Errorf("%s: %w", text, trouble)
	}
	return errors.New(text)
}

// idle reports whether no listener can get further with what is queued.
func (p *pipeline) idle() bool {
	for _, a := range p.attached() {
		s := p.listenerStatus(a)
		if a.ended.Err() == nil && s.State != dispatch.Holding && (s.Copying() || s.QueuedEvents > 0) {
			return false
		}
	}
	return true
}

// awaitDrained lets the listeners take what a source that has died left in the queue.
func (p *pipeline) awaitDrained(ctx context.Context) {
	for !p.idle() && connection.Sleep(ctx, watchInterval) == nil {
	}
}

// catchUp is wait for a run that is meant to end. It also gives up on a full queue that no
// listener can empty, which would keep it waiting for ever.
func (p *pipeline) catchUp(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	p.running.Go(func() {
		for moving := time.Now(); time.Since(moving) < stallLimit && connection.Sleep(ctx, watchInterval) == nil; {
			if p.queue.Stats().Paused == "" || !p.idle() {
				moving = time.Now()
			}
		}
		cancel()
	})
	err := p.wait(ctx)
	if p.captured.Failure() != nil {
		<-p.exhausted.Done()
	}
	return err
}
