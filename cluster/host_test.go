package cluster_test

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sqlsync-io/sqlsync/cluster"
	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/eventqueue"
)

const listenerName = "replica"

var table = &event.Table{TableName: event.TableName{Name: "t"}}

// databases is a source whose transactions are numbered, and a target that fences by epoch.
type databases struct {
	targetDown atomic.Bool

	mu                       sync.Mutex
	head, forgotten, applied event.Position
	epoch                    uint64
}

func (d *databases) commit(transactions event.Position) uint64 {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.head += transactions
	return uint64(d.head)
}

// progress returns how far the target has applied, and how far the source has forgotten.
func (d *databases) progress() [2]uint64 {
	d.mu.Lock()
	defer d.mu.Unlock()
	return [2]uint64{uint64(d.applied), uint64(d.forgotten)}
}

func stateAt(position event.Position) string { return fmt.Sprint("state ", uint64(position)) }

func (n *node) StreamID() string { return n.stream.Load().(string) }

func (n *node) Bind(stream string) error {
	n.stream.Store(stream)
	return nil
}

type pipeline struct {
	*node
	*cluster.Term
	cancel  context.CancelFunc
	running sync.WaitGroup
}

func (n *node) Start(term *cluster.Term) (cluster.Pipeline, error) {
	n.term.Store(term)
	if n.failsChecks {
		return nil, errors.New("no such table")
	}
	var err error
	if term.Queue.Captured() == nil {
		err = errors.Join(n.Bind(term.Stream), term.Queue.SetCursor(listenerName, eventqueue.Cursor{Home: "target"}),
			term.Queue.SetCaptured([]event.TableName{table.TableName}, 0))
	}
	ctx, cancel := context.WithCancel(context.Background())
	p := &pipeline{node: n, Term: term, cancel: cancel}
	p.running.Go(func() {
		for term.Prove(ctx) == nil {
			if leased, done, err := term.Lease(ctx); err == nil {
				p.repeat(leased, p.capture)
				done()
			}
		}
	})
	p.running.Go(func() {
		if term.Prove(ctx) == nil {
			p.repeat(ctx, p.deliver)
		}
	})
	return p, err
}

func (p *pipeline) Stop(context.Context) {
	p.cancel()
	p.running.Wait()
}

// repeat fails the test if a step finds a promise broken.
func (p *pipeline) repeat(ctx context.Context, step func() error) {
	for {
		p.mu.Lock()
		err := step()
		p.mu.Unlock()
		if err != nil {
			p.t.Errorf("node %s: %v", p.name, err)
			<-ctx.Done()
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(10 * time.Millisecond):
		}
	}
}

func (p *pipeline) capture() error {
	from, release := p.Queue.End().Checkpoint, p.Checkpoint()
	for _, c := range []eventqueue.Checkpoint{from, release} {
		if c.Position > 0 && string(c.State) != stateAt(c.Position) {
			return fmt.Errorf("position %d comes with %q", c.Position, c.State)
		}
	}
	if from.Position < p.forgotten {
		return fmt.Errorf("capture resumes at %d, and the source has forgotten up to %d", from.Position, p.forgotten)
	}
	p.forgotten = max(p.forgotten, release.Position)
	var writes []eventqueue.Write
	for position := from.Position + 1; position <= p.head; position++ {
		builder := event.NewBlockBuilder(position - 1)
		builder.Begin(event.Transaction{Position: position})
		if err := builder.Add(&event.Event{Op: event.OpInsert, Table: table, After: []byte{1}}); err != nil {
			return err
		}
		builder.Commit()
		writes = append(writes, eventqueue.Write{Block: builder.Cut(), State: []byte(stateAt(position))})
	}
	if writes == nil || p.stopCapture.Load() {
		return nil
	}
	return p.Queue.Append(context.Background(), writes)
}

func (p *pipeline) deliver() error {
	cursor, known := p.Queue.Cursor(listenerName)
	switch {
	case !known || cursor.Home != "target":
		return fmt.Errorf("the listener's cursor is %+v", cursor)
	case p.targetDown.Load() || cursor.Stopped:
		return nil
	case p.Epoch < p.epoch:
		p.Superseded(p.epoch)
		return nil
	case p.applied >= p.Queue.Head().Position:
		cursor.Position = p.applied
		return p.Queue.SetCursor(listenerName, cursor)
	}
	reader, err := p.Queue.Read(p.applied)
	if err != nil {
		return err
	}
	defer reader.Close()
	for p.epoch = p.Epoch; ; p.applied++ {
		block, ok, err := reader.Next()
		if !ok {
			return err
		}
		if block.Through() != p.applied+1 {
			return fmt.Errorf("transaction %d follows %d", block.Through(), p.applied)
		}
	}
}
