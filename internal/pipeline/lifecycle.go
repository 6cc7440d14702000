package pipeline

import (
	"context"
	"errors"
	"fmt"

	"github.com/sqlsync-io/sqlsync/internal/control"
)

func (p *pipeline) isStopped(name string) bool {
	cursor, _ := p.queue.Cursor(name)
	return cursor.Stopped
}

// setStopped returns nil once the mark outlasts a restart and a takeover.
func (p *pipeline) setStopped(ctx context.Context, name string, stopped bool) error {
	was := p.isStopped(name)
	if err := p.queue.SetStopped(name, stopped); err != nil {
		return err
	}
	if err := p.lease.Record(ctx); err != nil {
		return errors.Join(err, p.queue.SetStopped(name, was))
	}
	return nil
}

func (p *pipeline) requireStarted() error {
	if p.isNew() {
		return fmt.Errorf("group %s has not reached its source yet: see sqlsync status, and try again when it has", p.name)
	}
	return nil
}

func (s *Service) stopListener(ctx context.Context, c control.Command) error {
	p := s.pipeline()
	if err := p.requireStarted(); err != nil {
		return err
	}
	if err := p.setStopped(ctx, c.Listener, true); err != nil {
		return err
	}
	a := p.attachment(c.Listener)
	a.stopped.Store(true)
	a.halt()
	a.Log.Info("stopped the listener; its events keep queueing")
	return nil
}

func (s *Service) startListener(ctx context.Context, c control.Command) error {
	p := s.pipeline()
	if p.isStopped(c.Listener) {
		if err := p.setStopped(ctx, c.Listener, false); err != nil {
			return err
		}
	}
	if a := p.attachment(c.Listener); a.ended.Err() != nil {
		a.Log.Info("starting the listener")
	}
	return s.revive(c.Listener)
}

func (s *Service) removeListener(ctx context.Context, c control.Command) error {
	p := s.pipeline()
	if p.defines(c.Listener) {
		return fmt.Errorf("listener %s/%s is in the configuration: take it out and run sqlsync reload, then remove it", p.name, c.Listener)
	}
	// A lease that cannot be written is found out while the cursor is still there.
	if err := p.lease.Record(ctx); err != nil {
		return err
	}
	if err := p.queue.RemoveCursor(c.Listener); err != nil {
		return err
	}
	p.Log.Info("removed the listener, and what was queued for it", "listener", c.Listener)
	_, err := p.recapture() // its tables may have been captured for it alone
	return errors.Join(err, p.lease.Record(ctx))
}
