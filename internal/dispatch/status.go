package dispatch

import (
	"context"
	"sync"
	"time"

	"github.com/sqlsync-io/sqlsync/connection"
	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/eventqueue"
	"github.com/sqlsync-io/sqlsync/internal/flow"
	"github.com/sqlsync-io/sqlsync/listener"
)

// State is what a listener is doing.
type State string

// The states.
const (
	Copying State = "copying" // until all its tables are whole and stand at one position
	Running State = "running"
	Holding State = "holding" // it failed, and keeps its place
	Stopped State = "stopped"
)

// Status is a listener's standing at one moment.
type Status struct {
	State      State
	Connection connection.State
	// QueuedEvents counts the group's events past the listener's position.
	QueuedEvents uint64
	// LagSeconds is the time since the oldest of them was committed.
	LagSeconds float64
	Error      string
	// Alert is set while LagSeconds exceeds the alert threshold.
	Alert        string
	Conflicts    uint64
	Replacements uint64
	Copy         CopyProgress
	Pace         Pace
	// Failures counts the attempts that have failed, and LastFailure is the latest, even if it is over.
	Failures    uint64
	LastFailure Failure
}

// Failure is an error that made a listener hold.
type Failure struct {
	Message string
	At      time.Time
}

// CopyProgress describes the current copy, or the last.
type CopyProgress struct {
	Tables, TablesDone  int
	Rows, EstimatedRows int64
	// Table is replaced, and never changed.
	Table []TableProgress
}

// TableProgress is one table's part of a copy. Rows includes ResumedRows, which an earlier attempt copied.
type TableProgress struct {
	Name                             event.TableName
	Rows, ResumedRows, EstimatedRows int64
	Done                             bool
}

// standing is what the dispatcher's goroutines publish.
type standing struct {
	acknowledged event.Position
	// consistent is set if the listener has whole copies of the tables in covers, at one position.
	consistent bool
	covers     *eventqueue.Captured
	copy       CopyProgress
	failure    string
	// asideFailure is that of a copy that runs beside the stream, and asideReached its position if there is one.
	asideFailure string
	asideReached *event.Position
	// running and stopped are both unset before the first run.
	running, stopped bool
}

// least is the position of the tables that are furthest behind.
func (s standing) least() event.Position {
	if s.asideReached == nil {
		return s.acknowledged
	}
	return min(s.acknowledged, *s.asideReached)
}

// progress guards a standing, and wakes those who wait for it to change.
type progress struct {
	mu          sync.Mutex
	standing    standing
	changed     flow.Signal
	counts      counts
	pacer       pacer
	failures    uint64
	lastFailure Failure
}

func (p *progress) update(change func(*standing)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	before := p.standing.copy
	if change(&p.standing); p.standing.copy.differs(before) {
		p.pacer.note(before, p.standing.copy, time.Now())
	}
	p.changed.Raise()
}

// failed counts a failure, and keeps it as the last.
func (p *progress) failed(err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.failures++
	p.lastFailure = Failure{err.Error(), time.Now()}
}

func (p *progress) status() (standing, Status) {
	p.mu.Lock()
	defer p.mu.Unlock()
	s := p.standing
	return s, Status{
		State: Running, Connection: connection.Alive, Error: s.failure, Copy: s.copy, Pace: p.pacer.pace(s.copy, time.Now()),
		Failures: p.failures, LastFailure: p.lastFailure,
	}
}

func (p *progress) get() standing {
	s, _ := p.watch()
	return s
}

func (p *progress) watch() (standing, <-chan struct{}) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.standing, p.changed.Next()
}

// Wait returns once the listener has acknowledged a position, and has copies of all its tables.
func (d *Dispatcher) Wait(ctx context.Context, position event.Position) error {
	for {
		s, changed := d.progress.watch()
		if s.acknowledged >= position && s.consistent && s.covers != nil && s.covers == d.Queue.Captured() {
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// Status may be called from any goroutine.
func (d *Dispatcher) Status() Status {
	s, status := d.progress.status()
	switch {
	case s.failure != "":
		status.State = Holding
	case s.stopped:
		status.State = Stopped
	case !s.consistent:
		status.State = Copying
	}
	if reporter, reports := d.Listener.(listener.Reporter); reports {
		report := reporter.Report()
		status.Connection, status.Conflicts, status.Replacements = report.Connection, report.Conflicts, report.Replacements
		if report.Problem != "" && s.running {
			status.State, status.Error = Holding, report.Problem
		}
	}
	if oldest, found := d.backlog.oldest(d.Queue, s.least()); found {
		status.QueuedEvents = d.Queue.Head().Events - oldest.number
		lag := max(time.Since(oldest.committed), 0)
		status.LagSeconds, status.Alert = lag.Seconds(), d.alert(lag)
	}
	return status
}

// backlog finds the oldest event past a position in the queue itself, so that lag is right
// whatever the dispatcher is busy with or stuck on.
type backlog struct {
	mu    sync.Mutex
	after event.Position
	found *queuedEvent
}

type queuedEvent struct {
	number    uint64 // of events before it
	committed time.Time
}

func (b *backlog) oldest(queue *eventqueue.Queue, after event.Position) (queuedEvent, bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.found == nil || b.after != after {
		b.after, b.found = after, firstAfter(queue, after)
	}
	if b.found == nil {
		return queuedEvent{}, false
	}
	return *b.found, true
}

// firstAfter returns nil if the queue cannot be read: the dispatcher reports that.
func firstAfter(queue *eventqueue.Queue, after event.Position) *queuedEvent {
	reader, err := queue.ReadAll(max(after, queue.Oldest()))
	if err != nil {
		return nil
	}
	defer reader.Close()
	var decoder event.Decoder
	for reader.EventsRead() < queue.Head().Events {
		number := reader.EventsRead()
		block, ok, err := reader.Next()
		if !ok || err != nil {
			return nil
		}
		events, _ := decoder.Decode(block, nil)
		for i, e := range events {
			if e.Transaction.Position > after {
				return &queuedEvent{number + uint64(i), e.Transaction.CommitTime()}
			}
		}
	}
	return nil
}
