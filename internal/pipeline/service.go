package pipeline

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/sqlsync-io/sqlsync/internal/control"
	"github.com/sqlsync-io/sqlsync/internal/flow"
)

// Service runs a group for one term, and carries out commands. It replaces a pipeline that has
// been given up when an operator asks.
type Service struct {
	current  atomic.Pointer[pipeline]
	stopping flow.Ending
	// work ends when the batches in hand are abandoned.
	work flow.Ending

	started flow.Ending
	// turn holds a token while the pipeline is being stopped or changed.
	turn chan struct{}
}

func newService(ctx context.Context, g *Group, t *term) (*Service, error) {
	p, err := newPipeline(ctx, g, t)
	if err != nil {
		return nil, err
	}
	s := &Service{turn: make(chan struct{}, 1), started: flow.NewEnding(), stopping: flow.NewEnding(), work: flow.NewEnding()}
	s.current.Store(p)
	return s, nil
}

func (s *Service) pipeline() *pipeline { return s.current.Load() }

// Start runs the group until Stop. Ending ctx abandons the batches in hand.
func (s *Service) Start(ctx context.Context) {
	release := context.AfterFunc(ctx, s.Abandon)
	context.AfterFunc(s.work, func() { release() })
	s.pipeline().start(s.work)
	s.started.End(nil)
}

// Abandon drops the batches in hand.
func (s *Service) Abandon() { s.work.End(nil) }

// Stop lets the batches in hand finish. Calls after the first do nothing.
func (s *Service) Stop() error {
	defer s.Abandon()
	s.stopping.End(nil)
	s.turn <- struct{}{}
	defer func() { <-s.turn }()
	return s.pipeline().stop()
}

// Stopping reports whether Stop has been called.
func (s *Service) Stopping() bool { return s.stopping.Err() != nil }

// Capturing reports whether changes are being read from the source.
func (s *Service) Capturing() bool { return s.pipeline().capturing() }

// exclude waits until the service has started and nobody else changes its pipeline. The caller
// may do so until it calls release.
func (s *Service) exclude(ctx context.Context) (release func(), err error) {
	ctx, cancel := flow.Until(ctx, s.stopping)
	defer cancel()
	select {
	case <-s.started.Done():
		select {
		case s.turn <- struct{}{}:
			if !s.Stopping() {
				return func() { <-s.turn }, nil
			}
			<-s.turn
		case <-ctx.Done():
		}
	case <-ctx.Done():
	}
	if s.Stopping() {
		return nil, control.ErrStopping
	}
	return nil, fmt.Errorf("group %s is still starting, or busy with a reload or another command: try again", s.pipeline().name)
}

// Exhausted returns the causes once nothing more will be delivered without a command.
func (s *Service) Exhausted() error {
	s.turn <- struct{}{}
	defer func() { <-s.turn }()
	if p := s.pipeline(); p.exhausted.Err() != nil {
		return p.failures()
	}
	return nil
}

// revive gives a listener that has ended another run, and its source too if that was given up.
// The caller has the turn.
func (s *Service) revive(name string) error {
	if p := s.pipeline(); !p.givenUp() {
		// The last listener may fail meanwhile, so look again.
		if err := p.restartListener(s.work, name); err != nil || !p.givenUp() {
			return err
		}
	}
	return s.restart()
}

// restart replaces the pipeline. The caller has the turn.
func (s *Service) restart() error {
	p := s.pipeline()
	_ = flow.Each(p.attached(), func(a *attachment) error { a.halt(); return nil })
	closeErr := p.stop()
	next, err := newPipeline(s.work, p.Group, p.term)
	if err == nil {
		p.Log.Info("starting the group again")
		next.start(s.work)
		s.current.Store(next)
	}
	return errors.Join(err, closeErr)
}
