package node

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
)

// Verb is what a Command does.
type Verb string

// The verbs.
const (
	// Handover makes a group's standby active.
	Handover Verb = "handover"
	// StartListener also revives a listener, and its source, if they were given up.
	StartListener Verb = "start"
	// StopListener lasts until StartListener. The listener's events keep queueing.
	StopListener Verb = "stop"
	// RemoveListener discards the cursor of a listener that is no longer in the configuration.
	RemoveListener Verb = "remove"

	wait Verb = "wait"
)

// Command is an operator's order to a group, which its active node carries out.
type Command struct {
	Verb     Verb   `json:"verb"`
	Group    string `json:"group"`
	Listener string `json:"listener,omitempty"`
}

// service runs a group for one term, and carries out commands. It replaces a pipeline that has
// been given up when an operator asks.
type service struct {
	current  atomic.Pointer[pipeline]
	stopping ending
	// work ends when the batches in hand are abandoned.
	work ending

	control sync.Mutex // held to start, stop or change the pipeline
	started bool
}

func newService(ctx context.Context, g *group, t *term) (*service, error) {
	p, err := newPipeline(ctx, g, t)
	if err != nil {
		return nil, err
	}
	s := &service{stopping: newEnding(), work: newEnding()}
	s.current.Store(p)
	return s, nil
}

func (s *service) pipeline() *pipeline { return s.current.Load() }

// start runs the group until stop. Ending ctx abandons the batches in hand.
func (s *service) start(ctx context.Context) {
	s.control.Lock()
	defer s.control.Unlock()
	release := context.AfterFunc(ctx, s.abandon)
	context.AfterFunc(s.work, func() { release() })
	s.started = true
	s.pipeline().start(s.work)
}

func (s *service) abandon() { s.work.end(nil) }

// stop lets the batches in hand finish. Calls after the first do nothing.
func (s *service) stop() error {
	defer s.abandon()
	s.stopping.end(nil)
	s.control.Lock()
	defer s.control.Unlock()
	return s.pipeline().stop()
}

// exhausted returns the causes once nothing more will be delivered without a command.
func (s *service) exhausted() error {
	s.control.Lock()
	defer s.control.Unlock()
	if p := s.pipeline(); p.exhausted.Err() != nil {
		return p.failures()
	}
	return nil
}

func (s *service) execute(ctx context.Context, c Command) error {
	if c.Verb == wait {
		return s.pipeline().wait(ctx)
	}
	s.control.Lock()
	defer s.control.Unlock()
	p := s.pipeline()
	switch {
	case s.stopping.Err() != nil:
		return ErrStopping
	case !s.started:
		return errors.New("the node is still starting: try again")
	case !p.defines(c.Listener) && !slices.Contains(p.orphans(), c.Listener):
		return fmt.Errorf("group %s has no listener %q: sqlsync status lists them", p.Name, c.Listener)
	case c.Verb == RemoveListener:
		return p.removeListener(ctx, c.Listener)
	case !p.defines(c.Listener):
		return fmt.Errorf("listener %s/%s is not in the configuration of node %s: add it again, and restart the node", p.Name, c.Listener, p.node)
	case c.Verb == StopListener:
		return p.stopListener(ctx, c.Listener)
	case c.Verb == StartListener:
		return s.startListener(ctx, c.Listener)
	}
	return fmt.Errorf("node %s does not know the command %q: run the same version of sqlsync on all members", p.node, c.Verb)
}

func (s *service) startListener(ctx context.Context, name string) error {
	p := s.pipeline()
	if p.isStopped(name) {
		if err := p.setStopped(ctx, name, false); err != nil {
			return err
		}
	}
	if !p.givenUp() {
		// The last listener may fail meanwhile, so look again.
		if err := p.restartListener(s.work, name); err != nil || !p.givenUp() {
			return err
		}
	}
	for _, a := range p.attached() {
		a.halt()
	}
	closeErr := p.stop()
	next, err := newPipeline(s.work, p.group, p.term)
	if err == nil {
		p.log.Info("starting the group again")
		next.start(s.work)
		s.current.Store(next)
	}
	return errors.Join(err, closeErr)
}
