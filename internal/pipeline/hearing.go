package pipeline

import (
	"log/slog"
	"slices"
	"sync"

	"github.com/sqlsync-io/sqlsync/connection"
)

// maxUnheard is how many states wait for a slow listener before it misses the oldest.
const maxUnheard = 64

// stateCall tells a listener of one change in the source's connection.
type stateCall func(connection.StateListener)

// herald passes the states of the source's connection on to the listeners that want them. None of
// those can hold up capture, or another.
type herald struct {
	mu sync.Mutex
	// standing leads to the present state, for a listener that comes late.
	standing []stateCall
	hearers  map[chan stateCall]bool
}

func (h *herald) stateListener() connection.StateListener {
	type method = func(connection.StateListener, connection.State, *connection.Connection)
	relay := func(call method, replaces bool) func(connection.State, *connection.Connection) {
		return func(old connection.State, c *connection.Connection) {
			h.tell(func(l connection.StateListener) { call(l, old, c) }, replaces)
		}
	}
	return connection.StateFuncs{
		Alive:     relay(connection.StateListener.ReachedAlive, true),
		AliveSync: relay(connection.StateListener.ReachedAliveSync, false),
		Polling:   relay(connection.StateListener.ReachedPolling, true),
		Dead:      relay(connection.StateListener.ReachedDead, true),
	}
}

func (h *herald) tell(call stateCall, replaces bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if replaces {
		h.standing = nil
	}
	h.standing = append(h.standing, call)
	for unheard := range h.hearers {
		if len(unheard) == maxUnheard {
			select {
			case <-unheard:
			default:
			}
		}
		unheard <- call
	}
}

// hear tells a listener the present state and all later ones, until stop, which waits for it.
func (h *herald) hear(l connection.StateListener, log *slog.Logger) (stop func()) {
	unheard := make(chan stateCall, maxUnheard)
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, call := range h.standing {
		unheard <- call
	}
	if h.hearers == nil {
		h.hearers = map[chan stateCall]bool{}
	}
	h.hearers[unheard] = true
	var hearing sync.WaitGroup
	hearing.Go(func() {
		for call := range unheard {
			call.safely(l, log)
		}
	})
	return func() {
		h.mu.Lock()
		delete(h.hearers, unheard)
		close(unheard)
		h.mu.Unlock()
		hearing.Wait()
	}
}

func (call stateCall) safely(l connection.StateListener, log *slog.Logger) {
	defer func() {
		if cause := recover(); cause != nil {
			log.Error("the listener panicked on hearing the source's state", "error", cause)
		}
	}()
	call(l)
}

// heard reports whether any listener wants the states.
func (p *pipeline) heard() bool {
	return slices.ContainsFunc(p.attached(), func(a *attachment) bool {
		_, hears := a.Listener.(connection.StateListener)
		return hears
	})
}
