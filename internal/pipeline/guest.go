package pipeline

import (
	"context"
	"maps"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/sqlsync-io/sqlsync/client/wire"
	"github.com/sqlsync-io/sqlsync/connection"
	"github.com/sqlsync-io/sqlsync/internal/feed"
	"github.com/sqlsync-io/sqlsync/internal/flow"
)

// guestHandler serves a request, such as a subscription, on the group's active node. Its context
// ends when it must return. It sets its own deadlines, and limits the request's body.
type guestHandler func(w http.ResponseWriter, r *http.Request, p *pipeline)

// guests are the requests in hand that use a pipeline's queue.
type guests struct {
	mu     sync.Mutex
	closed bool
	// stay ends when those who have come so far must leave. It is zero until one comes.
	stay    flow.Ending
	present sync.WaitGroup
}

// admit returns what ends the guest's stay. If it admits, the guest must call present.Done.
func (g *guests) admit() (stay flow.Ending, admitted bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.closed {
		return stay, false
	}
	if g.stay.End == nil {
		g.stay = flow.NewEnding()
	}
	g.present.Add(1)
	return g.stay, true
}

// dismiss tells the present guests to leave. Others may come.
func (g *guests) dismiss() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.stay.End != nil {
		g.stay.End(nil)
		g.stay = flow.Ending{}
	}
}

// close returns once the last guest has left.
func (g *guests) close() {
	g.mu.Lock()
	g.closed = true
	g.mu.Unlock()
	g.dismiss()
	g.present.Wait()
}

// GuestRoutes lists the patterns of the requests that Serve takes. Each has a {group}.
func GuestRoutes() []string { return slices.Collect(maps.Keys(guestHandlers)) }

// Serve answers a subscriber or a publisher, and tells it the node's URL unless that is "". It reports
// false, and writes nothing, if the pipeline has stopped.
func (s *Service) Serve(w http.ResponseWriter, r *http.Request, route, ownURL string) bool {
	p := s.pipeline()
	stay, admitted := p.guests.admit()
	if !admitted {
		return false
	}
	defer p.guests.present.Done()
	if ownURL != "" {
		w.Header().Set(wire.ActiveHeader, ownURL)
	}
	ctx, cancel := flow.Until(r.Context(), stay)
	defer cancel()
	// A handler that waits for a stuck client does not see its context end.
	var evicting sync.WaitGroup
	defer evicting.Wait()
	left, leave := context.WithCancel(context.Background())
	defer leave()
	evicting.Go(func() {
		select {
		case <-stay.Done():
		case <-left.Done():
		}
		for connection.Sleep(left, watchInterval) == nil {
			feed.SetDeadlines(w, time.Now())
		}
	})
	guestHandlers[route](w, r.WithContext(ctx), p)
	return true
}
