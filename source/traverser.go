package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/sqlsync-io/sqlsync/event"
)

// Traverser is a source with no change log. It lists its rows; a Scheduler turns that into
// inserts, updates and deletes. It may also be Incremental, Scheduled, an Initializer, a Destroyer,
// a CursorSaver, an ErrorHandler, a Fetcher, an Identifier or a Namer.
//
// The calls of Init, Describe, TraverseAll, TraverseChanges and Destroy never overlap. After an
// error from any of them the source is destroyed and, unless the error is marked with
// connection.Fatal, started again after a delay.
type Traverser interface {
	Source
	// Describe returns the source's tables, each with a Key. Those that nobody is attached to may be
	// left out. It is called after Init, and before each full traversal.
	Describe(ctx context.Context) ([]*event.Table, error)
	// TraverseAll puts each row of the traversal's tables once, in any order. Rows that were there
	// before, and that it has not put when it returns nil, are deleted.
	TraverseAll(ctx context.Context, t *Traversal) error
}

// Incremental is a Traverser that can find changes more cheaply than by listing all rows.
type Incremental interface {
	// TraverseChanges puts and deletes the rows that have changed since the traversal's cursor. It
	// may put others too: only differences become events.
	TraverseChanges(ctx context.Context, t *Traversal) error
}

// Initializer is a Traverser that must connect before it is used.
type Initializer interface {
	Init(ctx context.Context) error
}

// Destroyer is a Traverser with something to free. Destroy follows every Init, even one that failed.
type Destroyer interface {
	Destroy() error
}

// CursorSaver is a Traverser whose source may forget what has been sent.
type CursorSaver interface {
	// SaveCursor says that all up to a cursor is safe. It is called beside the traversals, and once
	// more, with shutdown set, after the last one.
	SaveCursor(ctx context.Context, safe []byte, shutdown bool) error
}

// Scheduled is a Traverser with a Schedule of its own, which it most easily gets by embedding one.
type Scheduled interface {
	TraversalSchedule() Schedule
}

// Schedule says when traversals run. An interval counts from the end of one to the start of the
// next. Its yaml tags let a source's parameters embed it, with the tag ",inline".
type Schedule struct {
	// Interval is that of incremental traversals, by default 5 seconds. For a source that has none,
	// it is that of full ones.
	Interval time.Duration `yaml:"interval" doc:"The pause between incremental traversals."`
	// FullInterval is by default an hour, or a minute for a source without incremental traversals.
	FullInterval time.Duration `yaml:"full_interval" doc:"The pause between full traversals."`
	// AtStart says whether a full traversal runs at the start. By default it does.
	AtStart *bool `yaml:"at_start" doc:"Whether a full traversal runs at the start."`
	// OnError is by default BackOff.
	OnError OnError `yaml:"on_error" doc:"What follows a traversal that has failed." choices:"back_off,carry_on"`
}

// OnError says what follows a traversal that has failed with an error that is not fatal.
type OnError string

const (
	// BackOff destroys the source and tries again after a delay, until an ErrorHandler gives up.
	BackOff OnError = "back_off"
	// CarryOn reports the error and waits for the next traversal that is due.
	CarryOn OnError = "carry_on"
)

// TraversalSchedule implements Scheduled.
func (s Schedule) TraversalSchedule() Schedule { return s }

// scheduleOf checks a source's schedule and fills in the defaults. Without incremental traversals
// its Interval is zero.
func scheduleOf(t Traverser) (s Schedule, err error) {
	if scheduled, has := t.(Scheduled); has {
		s = scheduled.TraversalSchedule()
	}
	switch _, incremental := t.(Incremental); {
	case s.Interval < 0 || s.FullInterval < 0:
		return s, errors.New("interval and full_interval must be more than zero")
	case s.OnError != "" && s.OnError != BackOff && s.OnError != CarryOn:
		return s, fmt.Errorf("on_error is %q: write %s or %s", s.OnError, BackOff, CarryOn)
	case incremental:
		s.Interval, s.FullInterval = cmp.Or(s.Interval, 5*time.Second), cmp.Or(s.FullInterval, time.Hour)
	default:
		s.Interval, s.FullInterval = 0, cmp.Or(min(s.Interval, s.FullInterval), s.Interval, s.FullInterval, time.Minute)
	}
	return s, nil
}
