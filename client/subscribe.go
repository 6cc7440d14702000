package client

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sqlsync-io/sqlsync/client/wire"
	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/flow"
)

const saveInterval = time.Second

// Subscribe describes a subscription. Only Handler is required.
type Subscribe struct {
	// Name is what the subscription's bookmarks and recovery point are kept under. Without one it
	// outlasts connections, but cannot be taken up again.
	Name string
	From From
	// Tables and Where narrow what the group shows its subscribers. They are written as a listener's are.
	Tables []string
	Where  string
	// Handler gets the events in order, one at a time, and may be slow. After an error or a panic
	// it gets the same event again, unless the error is marked with connection.Fatal, which ends
	// the subscription.
	Handler func(ctx context.Context, m *Message) error
	// Manual means that an event counts as processed only when Message.Processed is called, and
	// not when Handler returns.
	Manual bool
}

// Subscription is a stream of events that goes on across connections.
type Subscription struct {
	client    *Client
	options   Subscribe
	bookmarks BookmarkStore
	ctx       context.Context
	end       context.CancelCauseFunc
	// session is the last that was offered; offered says that there is a new one.
	session atomic.Pointer[session]
	offered flow.Bell
	// entered is closed once the start is fixed.
	entered, done chan struct{}
	runner        atomic.Pointer[goroutine]

	// after is the last bookmark that was received, and nil until the start is fixed.
	after *event.Bookmark
}

var errUnsubscribed = errors.New("the subscription is closed")

// Subscribe returns once the group has accepted the subscription and fixed its start; ctx bounds
// only that wait. Before Connect, and in a state listener, it returns at once.
func (c *Client) Subscribe(ctx context.Context, options Subscribe) (*Subscription, error) {
	s := &Subscription{client: c, options: options, bookmarks: c.config.Bookmarks, offered: flow.NewBell(), entered: make(chan struct{}), done: make(chan struct{})}
	switch {
	case options.Handler == nil:
		return nil, errors.New("a subscription needs a Handler")
	case options.Name == "":
		s.bookmarks = new(MemoryBookmarkStore)
	case !wire.ValidName(options.Name):
		return nil, fmt.Errorf("%.80q cannot name a subscription: %s", options.Name, wire.NameRule)
	}
	s.ctx, s.end = context.WithCancelCause(c.life)
	waits, err := c.add(s)
	if err != nil {
		s.end(err)
		return nil, err
	}
	c.config.Subscriptions.Subscribed(s)
	if current := c.current(); current != nil {
		s.offer(current)
	}
	go s.run()
	if !waits {
		return s, nil
	}
	select {
	case <-s.entered:
	case <-s.done:
	case <-ctx.Done():
	}
	if s.hasEntered() {
		return s, nil
	}
	s.end(errors.Join(ctx.Err(), c.connection.Err()))
	<-s.done
	return nil, context.Cause(s.ctx)
}

// add reports whether the caller can wait for the connection.
func (c *Client) add(s *Subscription) (waits bool, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return false, ErrClosed
	}
	if c.death != nil {
		return false, c.death
	}
	for other := range c.open {
		if name := s.options.Name; name != "" && name == other.options.Name {
			return false, fmt.Errorf("there is a subscription named %q already: close it, or choose another name", name)
		}
	}
	c.open[s] = struct{}{}
	return c.running && !c.inCallback(), nil
}

func (c *Client) subscriptions() []*Subscription {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Collect(maps.Keys(c.open))
}

// Name is that of the subscription's description.
func (s *Subscription) Name() string { return s.options.Name }

// Done is closed when the subscription has ended: it was closed, the connection is dead, or it
// cannot go on without a gap.
func (s *Subscription) Done() <-chan struct{} { return s.done }

// Err says why the subscription has ended. It is nil before that, and after Close.
func (s *Subscription) Err() error {
	if err := context.Cause(s.ctx); !isAny(err, errUnsubscribed, ErrClosed) {
		return err
	}
	return nil
}

// Close ends the subscription, and waits for its handler unless that is the caller.
func (s *Subscription) Close() {
	s.end(errUnsubscribed)
	if runner := s.runner.Load(); runner == nil || *runner != currentGoroutine() {
		<-s.done
	}
}

func (s *Subscription) hasEntered() bool {
	select {
	case <-s.entered:
		return true
	default:
		return false
	}
}

func (s *Subscription) offer(next *session) {
	for {
		// Of two offers that race, the one whose session has ended must not win.
		old := s.session.Load()
		if next.ctx.Err() != nil || s.session.CompareAndSwap(old, next) {
			break
		}
	}
	s.offered.Ring()
}

func (s *Subscription) run() {
	s.runner.Store(new(currentGoroutine()))
	var saver sync.WaitGroup
	handled := make(chan struct{})
	if s.options.Name != "" {
		saver.Go(func() { s.keepSaving(handled) })
	}
	if err := s.follow(); s.ctx.Err() == nil {
		if s.end(err); s.hasEntered() {
			s.client.except(err)
		}
	}
	close(handled)
	saver.Wait()
	s.client.config.Subscriptions.Unsubscribed(s)
	s.client.update(func() { delete(s.client.open, s) })
	close(s.done)
}

// keepSaving passes the store's most recent bookmark to the adapter, a last time once the last
// handler has returned.
func (s *Subscription) keepSaving(handled <-chan struct{}) {
	var saved event.Bookmark
	for failing, last := false, false; !last; {
		limit := s.client.config.Silence
		select {
		case <-time.After(saveInterval):
		case <-handled:
			last, limit = true, farewellTime
		}
		if !s.hasEntered() {
			continue
		}
		ctx, cancel := context.WithTimeout(context.WithoutCancel(s.ctx), limit)
		err := s.save(ctx, &saved)
		if cancel(); err != nil && !failing && !errors.Is(err, errNotConnected) {
			s.client.except(fmt.Errorf("cannot save the recovery point of subscription %s: %w", s.options.Name, err))
		}
		failing = err != nil
	}
}

func (s *Subscription) save(ctx context.Context, saved *event.Bookmark) error {
	b, found, err := s.bookmarks.MostRecent(s.options.Name)
	if syncer, syncs := s.bookmarks.(interface{ Sync() error }); syncs && err == nil {
		err = syncer.Sync()
	}
	if err != nil || !found || b == *saved {
		return err
	}
	if err = s.client.config.RecoveryPoints.Save(ctx, s.options.Name, b); err == nil {
		*saved = b
	}
	return err
}
