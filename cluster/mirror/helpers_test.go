package mirror

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sqlsync-io/sqlsync/cluster/link"
	"github.com/sqlsync-io/sqlsync/crypto"
	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/eventqueue"
)

func TestMain(m *testing.M) {
	if err := errors.Join(flag.Set("rapid.seed", "1"), flag.Set("rapid.checks", "12"), flag.Set("rapid.nofailfile", "true")); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

var (
	keys  = crypto.NewKeyring(crypto.GenerateKey())
	table = &event.Table{TableName: event.TableName{Name: "t"}}
)

const patience = 2 * time.Minute

// tester is a *testing.T or a *rapid.T.
type tester interface {
	Helper()
	Fatal(args ...any)
	Fatalf(format string, args ...any)
	Cleanup(func())
}

func check(t tester, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

// member is a store behind a link.
type member struct {
	t       tester
	dir     string
	options eventqueue.Options
	store   atomic.Pointer[Store]
	address string
}

func newMember(t tester, options eventqueue.Options) *member {
	root, err := os.MkdirTemp("", "mirror")
	check(t, err)
	m := &member{t: t, dir: filepath.Join(root, "queue"), options: options}
	m.open()
	server, err := link.Listen("127.0.0.1:0", keys, nil)
	check(t, err)
	server.Handle(Route, &Receiver{Admit: func(offer Offer) (*Store, error) {
		if offer.Stream != "stream" {
			return nil, errors.New("it holds another stream")
		}
		return m.store.Load(), nil
	}})
	m.address = server.Address()
	t.Cleanup(func() { check(t, server.Close(), m.store.Load().Close(), os.RemoveAll(root)) })
	return m
}

func (m *member) open() {
	store, err := OpenStore(m.dir, m.options)
	check(m.t, err)
	m.store.Store(store)
}

func (m *member) restart() {
	check(m.t, m.store.Load().Close())
	m.open()
}

func (m *member) holding() Holding { return m.store.Load().Holding() }

func (m *member) take() *eventqueue.Queue {
	q, err := m.store.Load().Take()
	check(m.t, err)
	return q
}

// newActive returns a queue with the cursor "c".
func newActive(t tester, options eventqueue.Options) *eventqueue.Queue {
	q := newMember(t, options).take()
	check(t, q.SetCursor("c", eventqueue.Cursor{}))
	return q
}

// sending is a running Sender.
type sending struct {
	*Sender
	t    tester
	stop func()
}

func mirror(t tester, q *eventqueue.Queue, epoch uint64, address string) sending {
	return offer(t, q, Offer{Group: "g", Stream: "stream", Sender: "a", Epoch: epoch}, address)
}

func offer(t tester, q *eventqueue.Queue, offer Offer, address string) sending {
	s := NewSender(SenderConfig{Offer: offer, Queue: q, Client: link.NewClient(keys), Address: address})
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { s.Run(ctx) })
	stop := func() { cancel(); running.Wait() }
	t.Cleanup(stop)
	return sending{s, t, stop}
}

func (s sending) catchUp() {
	s.t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	check(s.t, s.CatchUp(ctx))
}

func (s sending) await(what string, holds func(Status) bool) {
	s.t.Helper()
	for deadline := time.Now().Add(patience); !holds(s.Status()); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			s.t.Fatalf("timed out waiting until %s: %+v", what, s.Status())
		}
	}
}

func stateAt(position event.Position) []byte { return fmt.Append(nil, "state ", position) }

// capture appends one block of that many transactions, after some earlier pieces of the first.
func capture(t tester, q *eventqueue.Queue, transactions, pieces, size int, content byte) {
	t.Helper()
	head := q.Head()
	builder, position := event.NewBlockBuilder(head.Position), head.Position
	e := &event.Event{Op: event.OpInsert, Table: table, After: bytes.Repeat([]byte{content}, size)}
	var writes []eventqueue.Write
	for range transactions {
		position++
		builder.Begin(event.Transaction{Position: position})
		for ; pieces > 0; pieces-- {
			check(t, builder.Add(e))
			writes = append(writes, eventqueue.Write{Block: builder.CutPiece(), State: head.State})
		}
		check(t, builder.Add(e))
		builder.Commit()
	}
	check(t, q.Append(context.Background(), append(writes, eventqueue.Write{Block: builder.Cut(), State: stateAt(position)})))
}

func deliver(t tester, q *eventqueue.Queue, position event.Position) {
	cursor, _ := q.Cursor("c")
	cursor.Position = position
	check(t, q.SetCursor("c", cursor))
}

func blocksAfter(t tester, q *eventqueue.Queue, after event.Position) (blocks []event.Block) {
	t.Helper()
	r, err := q.Read(after)
	check(t, err)
	defer r.Close()
	for {
		b, ok, err := r.Next()
		if check(t, err); !ok {
			return blocks
		}
		blocks = append(blocks, b)
	}
}

// checkSame fails unless the standby could stand in for the active.
func checkSame(t tester, active, standby *eventqueue.Queue) {
	t.Helper()
	delivered, err := active.Delivered()
	check(t, err)
	mirrored, err := standby.Delivered()
	check(t, err)
	if !reflect.DeepEqual(active.End(), standby.End()) || !reflect.DeepEqual(delivered, mirrored) || !standby.Complete() {
		t.Fatalf("the active has %v to %v, and the standby %v to %v", delivered, active.End(), mirrored, standby.End())
	}
	a, _ := active.Cursor("c")
	b, _ := standby.Cursor("c")
	if a.Position != b.Position || !bytes.Equal(active.Record().Shared(), standby.Record().Shared()) {
		t.Fatalf("the active has %+v, and the standby %+v", active.Record(), standby.Record())
	}
	if !slices.EqualFunc(blocksAfter(t, active, delivered.Position), blocksAfter(t, standby, delivered.Position), slices.Equal) {
		t.Fatal("the undelivered blocks differ")
	}
}
