package source

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/sqlsync-io/sqlsync/connection"
	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/flow"
)

var errInterrupted = errors.New("the source is not being traversed at the moment")

// desk is where other goroutines ask a Scheduler for a full traversal, and learn of its tables.
type desk struct {
	bell     flow.Bell
	defining sync.Mutex

	mu       sync.Mutex
	running  *survey // nil but between Init and Destroy
	requests []*request
	// end is the position after the only traversal of a Scheduler that runs once.
	end event.Position
}

// survey describes the captured tables. It never changes.
type survey struct {
	queue       Store
	definitions []*event.Table
	// pristine holds the tables whose events, from the given position on, all have that definition.
	pristine map[event.TableName]event.Position
	baseline event.Position
}

// request asks for a full traversal that has yet to begin.
type request struct {
	// tables are those whose rows are to be kept, if any.
	tables   []event.TableName
	spool    *spool
	position event.Position
	err      error
	// done is received from unless gone is closed.
	done chan struct{}
	gone <-chan struct{}
}

func (d *desk) open(l *ledger) {
	s := &survey{queue: l.queue, definitions: l.catalog.definitions(), pristine: map[event.TableName]event.Position{}, baseline: l.state.Baseline}
	for _, t := range l.catalog.Tables {
		if !t.Altered {
			s.pristine[t.Name] = t.Since
		}
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.running = s
}

func (d *desk) close() {
	d.mu.Lock()
	requests := d.requests
	d.running, d.requests = nil, nil
	d.mu.Unlock()
	for _, r := range requests {
		r.err = errInterrupted
		r.deliver()
	}
}

func (d *desk) survey() *survey {
	d.defining.Lock()
	defer d.defining.Unlock()
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.running
}

func (d *desk) finish(position event.Position) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.end = position
	d.requests = slices.DeleteFunc(d.requests, func(r *request) bool {
		if r.tables == nil {
			r.position = position
			r.deliver()
		}
		return r.tables == nil
	})
}

func (d *desk) finished() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.end != 0
}

func (d *desk) wanted() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return len(d.requests) > 0
}

func (d *desk) take() (requests []*request) {
	d.mu.Lock()
	defer d.mu.Unlock()
	requests, d.requests = d.requests, nil
	return requests
}

func (d *desk) putBack(requests []*request) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.requests = append(d.requests, requests...)
}

func (d *desk) ask(ctx context.Context, tables []event.TableName) (*request, error) {
	r := &request{tables: tables, done: make(chan struct{}), gone: ctx.Done()}
	d.mu.Lock()
	end, running := d.end, d.running != nil
	answered := end != 0 && tables == nil
	if running && !answered {
		d.requests = append(d.requests, r)
	}
	d.mu.Unlock()
	if answered {
		return &request{position: end}, nil
	} else if !running {
		return nil, errInterrupted
	}
	d.bell.Ring()
	select {
	case <-r.done:
		return r, r.err
	case <-ctx.Done():
		d.mu.Lock()
		defer d.mu.Unlock()
		d.requests = slices.DeleteFunc(d.requests, func(other *request) bool { return other == r })
		return nil, ctx.Err()
	}
}

func (r *request) begin(dir string, tables []*event.Table) {
	if r.tables != nil {
		r.spool, r.err = newSpool(dir, among(tables, r.tables))
	}
}

func (r *request) answer(ctx context.Context, l *ledger, err error) {
	if r.position = l.position; err != nil {
		r.err = errors.New(err.Error()) // what is fatal to the source is not to the listener
	}
	if r.err == nil && r.spool != nil {
		if r.err = errors.Join(r.spool.finish(l.checkpoint()), l.queue.Sync()); r.err == nil {
			r.err = l.queue.AwaitReadable(ctx, l.position)
		}
	}
	r.deliver()
}

// deliver closes a spool that nobody will read.
func (r *request) deliver() {
	if r.err != nil {
		_, r.spool = r.spool.Close(), nil // it has no name, and is not needed
	}
	select {
	case r.done <- struct{}{}:
	case <-r.gone:
		_ = r.spool.Close()
	}
}

func among(tables []*event.Table, names []event.TableName) []*event.Table {
	return slices.DeleteFunc(slices.Clone(tables), func(t *event.Table) bool { return !slices.Contains(names, t.TableName) })
}

// Barrier implements Barrierer, with a full traversal.
func (s *Scheduler) Barrier(ctx context.Context) (event.Position, error) {
	r, err := s.desk.ask(ctx, nil)
	if err != nil {
		return 0, err
	}
	return r.position, nil
}

// Snapshot returns the rows of a full traversal that begins after the call.
func (s *Scheduler) Snapshot(ctx context.Context, tables []event.TableName) (Snapshot, error) {
	r, err := s.desk.ask(ctx, append([]event.TableName{}, tables...))
	if err != nil {
		return nil, err
	}
	return r.spool, nil
}

// SnapshotAfter is Snapshot for a listener that stands at a position. If the tables' first
// traversal lies after that, the stream holds all their rows, and the snapshot is empty. With
// noRows it is empty too, and lies past that traversal.
func (s *Scheduler) SnapshotAfter(ctx context.Context, tables []event.TableName, after event.Position, noRows bool) (Snapshot, error) {
	running := s.desk.survey()
	if running == nil {
		return nil, errInterrupted
	}
	found := among(running.definitions, tables)
	if noRows || len(found) == 0 {
		return emptySnapshot(found, max(after, running.baseline)), nil
	}
	since := running.pristine[found[0].TableName]
	if since == 0 || since < after || slices.ContainsFunc(found, func(t *event.Table) bool { return running.pristine[t.TableName] != since }) {
		return s.Snapshot(ctx, tables)
	}
	return emptySnapshot(found, since), running.queue.AwaitReadable(ctx, since)
}

// Prove refutes a listener's checkpoint that the queue has passed by another way, or has lost.
func (s *Scheduler) Prove(_ context.Context, other, captured Checkpoint) error {
	theirs, theirErr := parseState(other.State)
	ours, ourErr := parseState(captured.State)
	if err := errors.Join(theirErr, ourErr); err != nil || theirs.Run == ours.Run {
		return err
	}
	return connection.Fatal(errors.New("the queue is older than they are, as after a restore of the data directory: run sqlsync listener resync"))
}
