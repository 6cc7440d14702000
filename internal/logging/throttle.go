package logging

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"
)

const (
	// Window is the time over which repeats are counted.
	Window = time.Minute
	// maxMessages bounds the memory of a flood whose every message differs. Further ones count as one.
	maxMessages = 1000
)

// Throttle is a handler that passes a warning or an error only so often in each Window. The last
// that it held back follows once that is over, with their number as "repeats". Records are the
// same if their message and their logger's attributes are.
type Throttle struct {
	next  slog.Handler
	scope string
	*tallies
}

type tallies struct {
	burst     int
	mu        sync.Mutex
	byMessage map[message]*tally
}

type message struct{ scope, text string }

type tally struct {
	since   time.Time
	count   int
	last    slog.Record
	handler slog.Handler
}

// NewThrottle passes burst records of a kind in each Window.
func NewThrottle(next slog.Handler, burst int) Throttle {
	return Throttle{next: next, tallies: &tallies{burst: burst, byMessage: map[message]*tally{}}}
}

// Sparse wraps a logger, which may be nil, for warnings that strangers can cause: each passes once in a Window.
func Sparse(log *slog.Logger) *slog.Logger {
	return slog.New(NewThrottle(cmp.Or(log, slog.New(slog.DiscardHandler)).Handler(), 1))
}

// Enabled implements slog.Handler.
func (t Throttle) Enabled(ctx context.Context, level slog.Level) bool {
	return t.next.Enabled(ctx, level)
}

// Handle implements slog.Handler.
func (t Throttle) Handle(ctx context.Context, r slog.Record) error {
	if r.Level < slog.LevelWarn {
		return t.next.Handle(ctx, r)
	}
	err := t.Sweep(r.Time)
	if t.admit(r) {
		err = errors.Join(err, t.next.Handle(ctx, r))
	}
	return err
}

func (t Throttle) admit(r slog.Record) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	key := message{t.scope, r.Message}
	if t.byMessage[key] == nil && len(t.byMessage) >= maxMessages {
		key = message{}
	}
	seen := t.byMessage[key]
	if seen == nil {
		seen = &tally{since: r.Time}
		t.byMessage[key] = seen
	}
	if seen.count++; seen.count > t.burst {
		seen.last, seen.handler = r.Clone(), t.next
	}
	return seen.count <= t.burst
}

// Sweep reports the repeats of the windows that are over at a time. Each warning also does that.
func (t Throttle) Sweep(now time.Time) (err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for key, seen := range t.byMessage {
		if now.Sub(seen.since) < Window {
			continue
		}
		if delete(t.byMessage, key); seen.count > t.burst {
			seen.last.AddAttrs(slog.Int("repeats", seen.count-t.burst))
			err = errors.Join(err, seen.handler.Handle(context.Background(), seen.last))
		}
	}
	return err
}

// WithAttrs implements slog.Handler.
func (t Throttle) WithAttrs(attrs []slog.Attr) slog.Handler {
	return Throttle{t.next.WithAttrs(attrs), t.scope + fmt.Sprint(attrs), t.tallies}
}

// WithGroup implements slog.Handler.
func (t Throttle) WithGroup(name string) slog.Handler {
	return Throttle{t.next.WithGroup(name), t.scope + name, t.tallies}
}
