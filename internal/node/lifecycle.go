package node

import (
	"context"
	"errors"
	"fmt"
)

// The verbs of a listener's life.
const (
	// StartListener also revives a listener, and its source, if they were given up.
	StartListener Verb = "start"
	// StopListener lasts until StartListener. The listener's events keep queueing.
	StopListener Verb = "stop"
	// RemoveListener discards the cursor of a listener that is no longer in the configuration.
	RemoveListener Verb = "remove"
)

const listenerPath = "/v1/groups/{group}/listeners/{name}"

func init() {
	define(StartListener, operation{route: "POST " + listenerPath + "/start", exclusive: true, do: configured((*service).startListener)})
	define(StopListener, operation{route: "POST " + listenerPath + "/stop", exclusive: true, do: configured((*service).stopListener)})
	define(RemoveListener, operation{route: "DELETE " + listenerPath, once: true, exclusive: true, do: removeListener})
}

// configured makes an operation of what needs the listener's definition, and has no result.
func configured(do func(*service, context.Context, Command) error) func(context.Context, *service, Command) (any, error) {
	return func(ctx context.Context, s *service, c Command) (any, error) {
		if p := s.pipeline(); p.attachment(c.Listener) == nil {
			return nil, fmt.Errorf("listener %s/%s is not in the configuration of node %s: add it again, and run sqlsync reload", p.Name, c.Listener, p.node)
		}
		return nil, do(s, ctx, c)
	}
}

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
		return fmt.Errorf("group %s has not reached its source yet: see sqlsync status, and try again when it has", p.Name)
	}
	return nil
}

func (s *service) stopListener(ctx context.Context, c Command) error {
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

func (s *service) startListener(ctx context.Context, c Command) error {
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

func removeListener(ctx context.Context, s *service, c Command) (any, error) {
	p := s.pipeline()
	if p.defines(c.Listener) {
		return nil, fmt.Errorf("listener %s/%s is in the configuration: take it out and run sqlsync reload, then remove it", p.Name, c.Listener)
	}
	// A lease that cannot be written is found out while the cursor is still there.
	if err := p.lease.Record(ctx); err != nil {
		return nil, err
	}
	if err := p.queue.RemoveCursor(c.Listener); err != nil {
		return nil, err
	}
	p.log.Info("removed the listener, and what was queued for it", "listener", c.Listener)
	_, err := p.recapture() // its tables may have been captured for it alone
	return nil, errors.Join(err, p.lease.Record(ctx))
}
