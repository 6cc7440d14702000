package client

import (
	"fmt"
	"maps"
	"sync"

	"github.com/sqlsync-io/sqlsync/event"
)

// MaxUnprocessed is how many bookmarks the provided stores keep for a subscription, from its
// oldest unprocessed event on. At that number the subscription waits.
const MaxUnprocessed = 100_000

// BookmarkStore follows which of a named subscription's events are processed. It must be safe for
// concurrent use.
type BookmarkStore interface {
	// Recover forgets the events that were received but not processed, which are about to come again.
	Recover(name string) error
	// Reset forgets everything, for a subscription that starts elsewhere.
	Reset(name string) error
	// Received notes the next bookmark of the stream. It returns false for a repeat, which is then
	// dropped, and ErrStoreFull to make the subscription wait.
	Received(name string, b event.Bookmark) (fresh bool, err error)
	// Processed marks received bookmarks, in any order.
	Processed(name string, b event.Bookmark) error
	// MostRecent returns the last bookmark up to which everything is processed.
	MostRecent(name string) (b event.Bookmark, found bool, err error)
}

// MemoryBookmarkStore is the default BookmarkStore. The zero value is ready.
type MemoryBookmarkStore struct {
	mu     sync.Mutex
	trails map[string]*trail
	// log, if there is one, is told of each change before it is made.
	log func(kind, name string, b event.Bookmark) error
}

// trail is how far one subscription has come.
type trail struct {
	point    event.Bookmark
	hasPoint bool
	// window has what was received after point, in order. The first of it is not processed.
	window []event.Bookmark
	// states has all of the window but its first, and what is recovered.
	states map[event.Bookmark]bookmarkState
}

type bookmarkState int8

const (
	inHand bookmarkState = iota + 1
	processed
	// recovered was processed out of turn before a restart, and has yet to be received again.
	recovered
)

// The kinds of change.
const (
	movesPoint  = "point"
	marksBeyond = "mark"
	resetsTrail = "reset"
)

func (m *MemoryBookmarkStore) trail(name string) *trail {
	if m.trails[name] == nil {
		if m.trails == nil {
			m.trails = map[string]*trail{}
		}
		m.trails[name] = &trail{states: map[event.Bookmark]bookmarkState{}}
	}
	return m.trails[name]
}

func (m *MemoryBookmarkStore) record(kind, name string, b event.Bookmark) error {
	if m.log == nil {
		return nil
	}
	return m.log(kind, name, b)
}

// Recover implements BookmarkStore.
func (m *MemoryBookmarkStore) Recover(name string) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	t := m.trail(name)
	t.window = nil
	for b, state := range t.states {
		if t.states[b] = recovered; state == inHand {
			delete(t.states, b)
		}
	}
	return nil
}

// Reset implements BookmarkStore.
func (m *MemoryBookmarkStore) Reset(name string) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	err := m.record(resetsTrail, name, event.Bookmark{})
	if err == nil {
		delete(m.trails, name)
	}
	return err
}

// Received implements BookmarkStore.
func (m *MemoryBookmarkStore) Received(name string, b event.Bookmark) (bool, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	t := m.trail(name)
	state, first := t.states[b], len(t.window) == 0
	switch {
	case t.hasPoint && t.point.Covers(b), state == inHand, state == processed, !first && t.window[0] == b:
		return false, nil
	case len(t.window) >= MaxUnprocessed:
		return false, fmt.Errorf("%w: %d events have come since %s, which is not marked as processed", ErrStoreFull, len(t.window), t.window[0])
	case state == recovered && first:
		delete(t.states, b)
		t.point, t.hasPoint = b, true
		return false, nil
	case state == recovered:
		t.states[b] = processed
	case !first:
		t.states[b] = inHand
	}
	t.window = append(t.window, b)
	return state != recovered, nil
}

// Processed implements BookmarkStore.
func (m *MemoryBookmarkStore) Processed(name string, b event.Bookmark) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	t := m.trail(name)
	if len(t.window) == 0 || t.window[0] != b {
		if t.states[b] != inHand {
			return nil
		}
		err := m.record(marksBeyond, name, b)
		if err == nil {
			t.states[b] = processed
		}
		return err
	}
	done := 1
	for done < len(t.window) && t.states[t.window[done]] == processed {
		done++
	}
	if err := m.record(movesPoint, name, t.window[done-1]); err != nil {
		return err
	}
	t.point, t.hasPoint = t.window[done-1], true
	for _, passed := range t.window[1:min(done+1, len(t.window))] {
		delete(t.states, passed)
	}
	if done < len(t.window) {
		t.window = t.window[done:]
	} else if t.window = t.window[:0]; t.point.IsEnd() {
		t.prune()
	}
	return nil
}

// prune drops what was recovered but did not come again, as after a change of filter.
func (t *trail) prune() {
	maps.DeleteFunc(t.states, func(b event.Bookmark, _ bookmarkState) bool { return t.hasPoint && t.point.Covers(b) })
}

// MostRecent implements BookmarkStore.
func (m *MemoryBookmarkStore) MostRecent(name string) (event.Bookmark, bool, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	t := m.trail(name)
	return t.point, t.hasPoint, nil
}
