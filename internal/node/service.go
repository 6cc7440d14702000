package node

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
)

// service runs a group for one term, and carries out commands. It replaces a pipeline that has
// been given up when an operator asks.
type service struct {
	current  atomic.Pointer[pipeline]
	stopping ending
	// work ends when the batches in hand are abandoned.
	work ending

	started ending
	// control holds a token while the pipeline is being stopped or changed.
	control chan struct{}
}

func newService(ctx context.Context, g *group, t *term) (*service, error) {
	p, err := newPipeline(ctx, g, t)
	if err != nil {
		return nil, err
	}
	s := &service{control: make(chan struct{}, 1), started: newEnding(), stopping: newEnding(), work: newEnding()}
	s.current.Store(p)
	return s, nil
}

func (s *service) pipeline() *pipeline { return s.current.Load() }

// start runs the group until stop. Ending ctx abandons the batches in hand.
func (s *service) start(ctx context.Context) {
	release := context.AfterFunc(ctx, s.abandon)
	context.AfterFunc(s.work, func() { release() })
	s.pipeline().start(s.work)
	s.started.end(nil)
}

func (s *service) abandon() { s.work.end(nil) }

// stop lets the batches in hand finish. Calls after the first do nothing.
func (s *service) stop() error {
	defer s.abandon()
	s.stopping.end(nil)
	s.control <- struct{}{}
	defer func() { <-s.control }()
	return s.pipeline().stop()
}

// exclude waits until the service has started and nobody else changes its pipeline. The caller
// may do so until it calls release.
func (s *service) exclude(ctx context.Context) (release func(), err error) {
	ctx, cancel := until(ctx, s.stopping)
	defer cancel()
	select {
	case <-s.started.Done():
		select {
		case s.control <- struct{}{}:
			if s.stopping.Err() == nil {
				return func() { <-s.control }, nil
			}
			<-s.control
		case <-ctx.Done():
		}
	case <-ctx.Done():
	}
	if s.stopping.Err() != nil {
		return nil, ErrStopping
	}
	return nil, fmt.Errorf("group %s is still starting, or busy with a reload or another command: try again", s.pipeline().Name)
}

// exhausted returns the causes once nothing more will be delivered without a command.
func (s *service) exhausted() error {
	s.control <- struct{}{}
	defer func() { <-s.control }()
	if p := s.pipeline(); p.exhausted.Err() != nil {
		return p.failures()
	}
	return nil
}

// revive gives a listener that has ended another run, and its source too if that was given up.
// The caller holds control.
func (s *service) revive(name string) error {
	if p := s.pipeline(); !p.givenUp() {
		// The last listener may fail meanwhile, so look again.
		if err := p.restartListener(s.work, name); err != nil || !p.givenUp() {
			return err
		}
	}
	return s.restart()
}

// restart replaces the pipeline. The caller holds control.
func (s *service) restart() error {
	p := s.pipeline()
	_ = each(p.attached(), func(a *attachment) error { a.halt(); return nil })
	closeErr := p.stop()
	next, err := newPipeline(s.work, p.group, p.term)
	if err == nil {
		p.log.Info("starting the group again")
		next.start(s.work)
		s.current.Store(next)
	}
	return errors.Join(err, closeErr)
}

func (s *service) execute(ctx context.Context, c Command) (json.RawMessage, error) {
	o := operations[c.Verb]
	if o.do == nil {
		return nil, fmt.Errorf("node %s does not know the command %q: run the same version of sqlsync on all members", s.pipeline().node, c.Verb)
	}
	ctx, cancel := until(ctx, s.stopping)
	defer cancel()
	if o.exclusive {
		release, err := s.exclude(ctx)
		if err != nil {
			return nil, err
		}
		defer release()
	}
	switch p := s.pipeline(); {
	case s.stopping.Err() != nil:
		return nil, ErrStopping
	case c.Listener != "" && !p.defines(c.Listener) && !slices.Contains(p.orphans(), c.Listener):
		return nil, fmt.Errorf("group %s has no listener %q: sqlsync status lists them", p.Name, c.Listener)
	}
	result, err := o.do(ctx, s, c)
	if err != nil || result == nil {
		return nil, err
	}
	return json.Marshal(result)
}
