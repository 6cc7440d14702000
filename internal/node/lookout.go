package node

import (
	"context"
	"sync"
	"time"

	"github.com/sqlsync-io/sqlsync/connection"
)

// recheckEvery spaces the surveys while a request waits on another member.
const recheckEvery = 250 * time.Millisecond

// watchActive calls replaced once another member runs the group, since a frozen one never answers.
func (m *membership) watchActive(ctx context.Context, group, name string, replaced func()) {
	l := m.lookouts.of(group, name)
	hasSuccessor := func() bool {
		active, _ := m.survey(m.leaving, group, name).active()
		return active.Leased
	}
	for began := time.Now(); connection.Sleep(ctx, recheckEvery) == nil; began = time.Now() {
		if l.since(began, hasSuccessor) {
			replaced()
		}
	}
}

// lookout shares surveys among all who wait on one member for one group. There may be a thousand
// relayed subscribers, and each survey costs a handshake with every other member.
type lookout struct {
	mu       sync.Mutex
	lookedAt time.Time
	answer   bool
}

// since returns the answer of a look that began after the given time.
func (l *lookout) since(t time.Time, look func() bool) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.lookedAt.After(t) {
		l.lookedAt = time.Now()
		l.answer = look()
	}
	return l.answer
}

type lookouts struct {
	mu  sync.Mutex
	all map[post]*lookout
}

type post struct{ group, member string }

func (ls *lookouts) of(group, member string) *lookout {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	at := post{group, member}
	if ls.all[at] == nil {
		ls.all[at] = new(lookout)
	}
	return ls.all[at]
}
