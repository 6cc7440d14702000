package capture

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/sqlsync-io/sqlsync/connection"
	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/eventqueue"
	"github.com/sqlsync-io/sqlsync/source"
)

var table = &event.Table{TableName: event.TableName{Name: "t"}, Columns: []event.Column{{Name: "v"}}}

func check(t testing.TB, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func open(t testing.TB, options eventqueue.Options) (*Capture, *eventqueue.Queue) {
	queue, err := eventqueue.Open(t.TempDir(), options)
	check(t, err)
	t.Cleanup(func() { check(t, queue.Close()) })
	return New(queue), queue
}

func insertOf(size int) *event.Event {
	return &event.Event{Op: event.OpInsert, Table: table, After: event.Row(nil).Append(event.Value{Class: event.Plain, Data: make([]byte, size)})}
}

func begin(c *Capture, position event.Position, events int, e *event.Event) error {
	c.Begin(event.Transaction{Position: position})
	for range events {
		if err := c.Add(e); err != nil {
			return err
		}
	}
	return nil
}

func send(c *Capture, position event.Position, events int, e *event.Event) error {
	if err := begin(c, position, events, e); err != nil {
		return err
	}
	return c.Commit([]byte{byte(position)})
}

// follow passes the events of each block to handle, until the position is reached.
func follow(queue *eventqueue.Queue, through event.Position, handle func([]event.Event)) error {
	reader, err := queue.Read(0)
	if err != nil {
		return err
	}
	defer reader.Close()
	var decoder event.Decoder
	var events []event.Event
	for reached := event.Position(0); reached < through; {
		changed := queue.Changed()
		block, ok, err := reader.Next()
		if err != nil {
			return err
		}
		if !ok {
			select {
			case <-changed:
				continue
			case <-time.After(30 * time.Second):
				return fmt.Errorf("nothing came after position %d", reached)
			}
		}
		if events, err = decoder.Decode(block, events[:0]); err != nil {
			return err
		}
		handle(events)
		reached = block.Through()
		if err := queue.SetCursor("reader", eventqueue.Cursor{Position: reached}); err != nil {
			return err
		}
	}
	return nil
}

func TestEveryEventArrivesOnceInOrderThroughASmallQueue(t *testing.T) {
	c, queue := open(t, eventqueue.Options{MaxDisk: 8 << 20, MaxMemory: 1 << 20})
	const last = 600
	sizeOf := func(position event.Position) int {
		if position%100 == 0 {
			return 3000
		}
		return 1 + int(position%7)
	}
	done := make(chan error)
	go func() {
		position, ordinal := event.Position(1), 0
		done <- follow(queue, last, func(events []event.Event) {
			for _, e := range events {
				if e.Transaction.Position != position || int(e.Ordinal) != ordinal {
					t.Errorf("got %s, want event %d of %d", e.ID(), ordinal, position)
					return
				}
				if ordinal++; ordinal == sizeOf(position) {
					position, ordinal = position+1, 0
				}
			}
		})
	}()
	for position := event.Position(1); position <= last; position++ {
		check(t, begin(c, position, sizeOf(position), insertOf(1000)), c.Flush(), c.Commit(nil), c.Flush())
	}
	check(t, <-done, c.Finish())
}

func TestFlushesCoalesceWhileAWriteIsInFlight(t *testing.T) {
	c, queue := open(t, eventqueue.Options{MaxDisk: 1})
	check(t, send(c, 1, 1, insertOf(1)), c.Sync())
	for position := event.Position(2); position <= 100; position++ { // the full queue holds up the writer
		check(t, send(c, position, 1, insertOf(1)), c.Flush())
	}
	blocks := 0
	check(t, follow(queue, 100, func([]event.Event) { blocks++ }), c.Finish())
	// The first transaction; what the first Flush cut; what the writer found as it began; the rest.
	if blocks > 4 || queue.Head().Events != 100 {
		t.Errorf("%d events in %d blocks", queue.Head().Events, blocks)
	}
}

func TestFinishKeepsCommitsAndDropsTheRest(t *testing.T) {
	c, queue := open(t, eventqueue.Options{})
	check(t, send(c, 1, 2, insertOf(10)), begin(c, 2, 50, insertOf(100_000)), c.Finish())
	if got := c.Checkpoint(); got.Position != 1 || string(got.State) != "\x01" {
		t.Fatalf("at %v", got)
	}
	check(t, send(c, 2, 3, insertOf(10)), send(c, 3, 0, nil), c.Sync(), c.Advance(source.Checkpoint{Position: 3, State: []byte("new")}), c.Finish())
	count := 0
	check(t, follow(queue, 3, func(events []event.Event) { count += len(events) }))
	if got := c.Checkpoint(); count != 5 || string(got.State) != "new" {
		t.Errorf("%d events, at %v", count, got)
	}
}

func TestPositionsMustRise(t *testing.T) {
	c, queue := open(t, eventqueue.Options{})
	check(t, send(c, 5, 1, insertOf(1)), send(c, 5, 0, nil))
	for name, attempt := range map[string]func() error{
		"advance":              func() error { return c.Advance(source.Checkpoint{Position: 4}) },
		"empty transaction":    func() error { return send(c, 4, 0, nil) },
		"repeated transaction": func() error { _ = begin(c, 5, 1, insertOf(1)); return c.Commit(nil) },
		"nested transaction":   func() error { _ = begin(c, 6, 1, insertOf(1)); return send(c, 7, 1, insertOf(1)) },
	} {
		if err := attempt(); !connection.IsFatal(err) {
			t.Errorf("%s: %v", name, err)
		}
		check(t, c.Finish())
	}
	if head := queue.Head(); head.Position != 5 || head.Events != 1 {
		t.Errorf("at %+v", head)
	}
}

func TestEndOfContextUnblocksAFullQueue(t *testing.T) {
	c, queue := open(t, eventqueue.Options{MaxDisk: 2 << 20})
	ctx, stop := context.WithTimeout(t.Context(), 30*time.Second)
	c.Start(ctx, func(error) {})
	go func() {
		for queue.Stats().Paused == "" && connection.Sleep(ctx, time.Millisecond) == nil {
		}
		stop()
	}()
	var err error
	for position := event.Position(1); err == nil; position++ {
		err = send(c, position, 1, insertOf(100_000))
	}
	check(t, c.Finish())
	if head := queue.Head(); !errors.Is(err, context.Canceled) || head.Events == 0 || head.Events != uint64(head.Position) {
		t.Errorf("got %v at %+v", err, head)
	}
}

func TestTransactionThatNeverFitsIsFatalAfterEarlierOnesAreDelivered(t *testing.T) {
	c, queue := open(t, eventqueue.Options{MaxDisk: 4 << 20})
	done := make(chan error)
	go func() { done <- follow(queue, 1, func([]event.Event) {}) }()
	check(t, send(c, 1, 1, insertOf(10)))
	err := send(c, 2, 1000, insertOf(100_000))
	check(t, <-done)
	if !connection.IsFatal(err) || !errors.As(c.Finish(), new(*eventqueue.TooLargeError)) || c.Checkpoint().Position != 1 {
		t.Errorf("got %v at %v", err, c.Checkpoint())
	}
}

// BenchmarkSinkToDecoder times an event of 100 bytes from the sink, through synced writes, to a reader.
func BenchmarkSinkToDecoder(b *testing.B) {
	for _, perTransaction := range []int{1, 100} {
		b.Run(fmt.Sprint(perTransaction, "PerTransaction"), func(b *testing.B) {
			c, queue := open(b, eventqueue.Options{})
			last, e, done := event.Position(b.N/perTransaction+1), insertOf(98), make(chan error)
			b.SetBytes(int64(len(e.After)))
			b.ResetTimer()
			go func() { done <- follow(queue, last, func([]event.Event) {}) }()
			for position := event.Position(1); position <= last; position++ {
				if err := send(c, position, perTransaction, e); err != nil {
					b.Fatal(err)
				}
			}
			check(b, c.Finish(), <-done)
			b.StopTimer()
		})
	}
}

// BenchmarkLoneCommit times one event from the sink until it is synced.
func BenchmarkLoneCommit(b *testing.B) {
	c, _ := open(b, eventqueue.Options{})
	e := insertOf(98)
	for position := event.Position(1); b.Loop(); position++ {
		check(b, send(c, position, 1, e), c.Sync())
	}
}
