package cluster

import (
	"context"
	"sync"
)

// signal wakes all who wait for a change. The zero value is ready.
type signal struct {
	mu      sync.Mutex
	waiting chan struct{}
}

// next returns a channel that the next raise closes. Take it before looking at what may change.
func (s *signal) next() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.waiting == nil {
		s.waiting = make(chan struct{})
	}
	return s.waiting
}

func (s *signal) raise() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.waiting != nil {
		close(s.waiting)
		s.waiting = nil
	}
}

// await returns nil once the condition holds, or else the error of ctx.
func (s *signal) await(ctx context.Context, condition func() bool) error {
	for ctx.Err() == nil {
		changed := s.next()
		if condition() {
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}
