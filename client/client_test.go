package client_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sqlsync-io/sqlsync/client"
	"github.com/sqlsync-io/sqlsync/client/wire"
	"github.com/sqlsync-io/sqlsync/connection"
	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/testdb"
)

func TestMain(m *testing.M) { testdb.Main(m) }

var quiet = client.ExceptionFunc(func(error) {})

func newShop(t *testing.T) *shop {
	t.Parallel()
	s := startShop()
	t.Cleanup(s.Close)
	check(s.node.Wait(t.Context()))
	return s
}

// newClient completes a configuration. Its client is not connected, and is slow to call a node lost.
func (s *shop) newClient(t *testing.T, config client.Config) *client.Client {
	if config.Group = "shop"; config.URL == "" {
		config.URL = s.URL
	}
	if config.Silence == 0 {
		config.Silence = time.Minute
	}
	if config.Exceptions == nil {
		config.Exceptions = quiet
	}
	config.Delay = connection.FixedDelay(10 * time.Millisecond)
	c := must(client.New(config))
	t.Cleanup(func() { c.Close() })
	return c
}

// all returns the ids of all the group's events, and then of new ones.
func (s *shop) all(t *testing.T) <-chan int {
	c, ids := s.newClient(t, client.Config{}), make(chan int, 1000)
	check(c.Connect(t.Context()))
	must(c.Subscribe(t.Context(), client.Subscribe{From: client.Start, Handler: into(ids)}))
	return ids
}

func expect[T comparable](t *testing.T, from <-chan T, wanted ...T) {
	t.Helper()
	for _, want := range wanted {
		select {
		case got := <-from:
			if got != want {
				t.Fatalf("got %v, want %v", got, want)
			}
		case <-time.After(90 * time.Second):
			t.Fatalf("%v has not come", want)
		}
	}
}

func expectError(t *testing.T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Errorf("got the error %v, want %v", err, want)
	}
}

// states sends each callback's name, the old state and the length of the queue.
func states(c **client.Client, to chan<- string) connection.StateListener {
	note := func(name string) func(connection.State, *connection.Connection) {
		return func(old connection.State, _ *connection.Connection) {
			to <- fmt.Sprintf("%s>%s %d", old, name, len((*c).Queued()))
		}
	}
	return connection.StateFuncs{Alive: note("alive"), AliveSync: note("sync"), Polling: note("polling"), Dead: note("dead")}
}

func TestStatesComeInOrderThroughARestart(t *testing.T) {
	s, ctx, heard := newShop(t), t.Context(), make(chan string, 100)
	var c *client.Client
	c = s.newClient(t, client.Config{StateListeners: []connection.StateListener{states(&c, heard)}})
	ids := make(chan int, 10)
	must(c.Subscribe(ctx, client.Subscribe{From: client.Start, Handler: into(ids)}))
	must(c.Upsert(ctx, "orders", order{ID: 1}))
	check(c.Connect(ctx))
	expect(t, heard, "undefined>alive 1", "alive>sync 0")
	expect(t, ids, 1)

	s.stop()
	expect(t, heard, "alive>polling 0")
	must(c.Upsert(ctx, "orders", order{ID: 2}))
	must(c.Delete(ctx, "orders", order{ID: 1}))
	s.start()
	expect(t, heard, "polling>alive 2", "alive>sync 0")
	expect(t, ids, 2, 1)
}

func TestDeadConnectionKeepsItsWritesAndCanBeRevived(t *testing.T) {
	s, ctx, heard := newShop(t), t.Context(), make(chan string, 100)
	s.stop()
	var c *client.Client
	c = s.newClient(t, client.Config{GiveUpAfter: 2, StateListeners: []connection.StateListener{states(&c, heard)}})
	subscription := must(c.Subscribe(ctx, client.Subscribe{Handler: into(nil)}))
	must(c.Upsert(ctx, "orders", order{ID: 1}))
	death := c.Connect(ctx)
	expect(t, heard, "undefined>polling 1", "polling>dead 1")
	<-subscription.Done()
	expectError(t, subscription.Err(), death)
	expectError(t, c.Flush(ctx), death)

	s.start()
	check(s.node.Wait(ctx))
	check(c.Connect(ctx))
	expect(t, heard, "dead>alive 1", "alive>sync 0")
}

func TestReachedAliveHasTheQueueToItself(t *testing.T) {
	s, ctx, heard := newShop(t), context.Background(), make(chan string, 100)
	var c *client.Client
	other := make(chan uint64, 1)
	alive := func(connection.State, *connection.Connection) {
		go func() { other <- must(c.Upsert(ctx, "orders", order{ID: 5})) }()
		brief, cancel := context.WithTimeout(ctx, 50*time.Millisecond)
		defer cancel()
		kept := make(chan error)
		go func() { kept <- c.Erase(brief, 1) }()
		expectError(t, <-kept, context.DeadlineExceeded)

		check(c.Erase(ctx, c.Queued()[1].Sequence))
		must(c.Upsert(ctx, "orders", order{ID: 3}))
		must(c.Subscribe(ctx, client.Subscribe{Handler: into(make(chan int, 10))}))
		expectError(t, c.Flush(ctx), client.ErrInCallback)
		expectError(t, c.Close(), client.ErrInCallback)
		s.publish(0) // it would come after a write that had been sent
		must(c.Upsert(ctx, "orders", order{ID: 4}))
		heard <- fmt.Sprint("queued ", len(c.Queued()))
	}
	synced := func(connection.State, *connection.Connection) {
		queued := c.Queued()
		heard <- fmt.Sprint("backlog is sent: ", len(queued) == 0 || queued[0].Sequence == 5)
	}
	c = s.newClient(t, client.Config{StateListeners: []connection.StateListener{connection.StateFuncs{Alive: alive, AliveSync: synced}}})
	must(c.Upsert(ctx, "orders", order{ID: 1}))
	must(c.Upsert(ctx, "orders", order{ID: 2}))
	check(c.Connect(ctx))
	expect(t, heard, "queued 3", "backlog is sent: true")
	expect(t, other, 5)
	expect(t, s.all(t), 0, 1, 3, 4, 5)
}

func TestWriteWhoseAnswerIsLostIsTakenOnce(t *testing.T) {
	s, ctx := newShop(t), t.Context()
	proxy := testdb.NewProxy(t, s.Addr)
	c := s.newClient(t, client.Config{Chooser: only("http://" + proxy.Addr)})
	check(c.Connect(ctx))
	lost := proxy.LoseAnswer(regexp.MustCompile(`"seq":1,`))
	must(c.Upsert(ctx, "orders", order{ID: 1}))
	if check(c.Flush(ctx)); !lost() {
		t.Fatal("no answer was lost")
	}
	s.publish(2)
	expect(t, s.all(t), 1, 2)
}

type only string

func (o only) Candidates() []string { return []string{string(o)} }
func (only) Reached(string)         {}

func TestSilentNodeIsLeftButASlowHandlerIsNoSilence(t *testing.T) {
	s, ctx := newShop(t), t.Context()
	proxy := testdb.NewProxy(t, s.Addr)
	c := s.newClient(t, client.Config{Chooser: only("http://" + proxy.Addr), Silence: 1500 * time.Millisecond})
	check(c.Connect(ctx))
	ids := make(chan int)
	must(c.Subscribe(ctx, client.Subscribe{Handler: into(ids)}))
	s.publish(1, 2)
	expect(t, ids, 1)

	// All this happens while the handler is stuck on the second order.
	proxy.Stall(testdb.BothWays)
	testdb.Eventually(t, "the silence to be noticed", func() error {
		if c.Connection().State() != connection.Polling {
			return errors.New("the connection is alive")
		}
		return nil
	})
	proxy.Restore()
	must(c.Upsert(ctx, "orders", order{ID: 3}))
	check(c.Flush(ctx))
	expect(t, ids, 2, 3)
}

func TestFailingHandlerGetsItsEventAgain(t *testing.T) {
	s, ctx := newShop(t), t.Context()
	s.publish(1, 2)
	var calls, exceptions atomic.Int32
	c, ids := s.newClient(t, client.Config{Exceptions: client.ExceptionFunc(func(err error) {
		if errors.As(err, new(*client.HandlerError)) {
			exceptions.Add(1)
		}
	})}), make(chan int, 10)
	check(c.Connect(ctx))
	must(c.Subscribe(ctx, client.Subscribe{From: client.Start, Handler: func(ctx context.Context, m *client.Message) error {
		switch check(into(ids)(ctx, m)); calls.Add(1) {
		case 1:
			return errors.New("not now")
		case 2:
			panic("nor now")
		}
		return nil
	}}))
	if expect(t, ids, 1, 1, 1, 2); exceptions.Load() != 2 {
		t.Errorf("the listener has heard of %d failures", exceptions.Load())
	}
}

func TestStartsAndRecoveryPointsInTheCluster(t *testing.T) {
	s, ctx := newShop(t), t.Context()
	s.publish(1)
	between := time.Now()
	s.publish(2)
	first := func(options client.Subscribe, want int) (b event.Bookmark) {
		t.Helper()
		c, messages := s.newClient(t, client.Config{}), make(chan *client.Message, 10)
		check(c.Connect(ctx))
		options.Manual, options.Handler = true, func(_ context.Context, m *client.Message) error { messages <- m; return nil }
		must(c.Subscribe(ctx, options))
		var o order
		m := <-messages
		if check(errors.Join(m.Scan(&o), m.Processed(), c.Close())); o.ID != want {
			t.Errorf("%+v starts at order %d, want %d", options.From, o.ID, want)
		}
		return m.Bookmark
	}
	one := first(client.Subscribe{Name: "a", From: client.MostRecent(client.Start)}, 1)
	first(client.Subscribe{From: client.After(one)}, 2)
	first(client.Subscribe{From: client.Since(between)}, 2)
	s.stop()
	s.start()
	first(client.Subscribe{Name: "a"}, 2)
	first(client.Subscribe{Name: "a", From: client.Start}, 1)
}

func TestBadInputGetsATypedError(t *testing.T) {
	s, ctx := newShop(t), t.Context()
	expectError(t, s.newClient(t, client.Config{URL: "http://:wrong@" + s.Addr}).Connect(ctx), client.ErrUnauthorized)
	stranger := must(client.New(client.Config{URL: s.URL, Group: "nope", Exceptions: quiet}))
	expectError(t, errors.Join(stranger.Connect(ctx), stranger.Close()), client.ErrNoGroup)
	_, err := client.ParseFrom("16b3748")
	expectError(t, err, client.ErrBadBookmark)

	c := s.newClient(t, client.Config{})
	check(c.Connect(ctx))
	for want, options := range map[error]client.Subscribe{
		client.ErrTrimmed:     {From: client.After(event.Bookmark{Position: 1})},
		client.ErrBadBookmark: {From: client.After(event.Bookmark{Position: math.MaxUint64})},
		client.ErrBadFilter:   {Tables: []string{"secrets"}},
	} {
		options.Handler = into(nil)
		_, err := c.Subscribe(ctx, options)
		expectError(t, err, want)
	}
	_, err = c.Upsert(ctx, "orders", order{Status: strings.Repeat("x", wire.MaxWriteSize)})
	expectError(t, err, client.ErrTooLarge)
	_, err = c.Upsert(ctx, "orders", 7)
	expectError(t, err, client.ErrIllTyped)

	must(c.Upsert(ctx, "orders", order{ID: 1}))
	must(c.Upsert(ctx, "orders", map[string]string{"id": "two"}))
	must(c.Upsert(ctx, "ordres", order{ID: 3}))
	must(c.Upsert(ctx, "orders", order{ID: 4}))
	err = c.Flush(ctx)
	expectError(t, err, client.ErrIllTyped)
	expectError(t, err, client.ErrUnknownTable)
	check(c.Flush(ctx))
	expect(t, s.all(t), 1, 4)
}

func TestFullStoreRefusesWhileAwayAndWaitsWhileConnected(t *testing.T) {
	s, ctx := newShop(t), t.Context()
	c := s.newClient(t, client.Config{Writes: client.NewMemoryPublishStore(100)})
	must(c.Upsert(ctx, "orders", order{ID: 1}))
	_, err := c.Upsert(ctx, "orders", order{ID: 2})
	expectError(t, err, client.ErrStoreFull)
	check(c.Connect(ctx))
	for id := 3; id <= 5; id++ {
		must(c.Upsert(ctx, "orders", order{ID: id}))
	}
	expect(t, s.all(t), 1, 3, 4, 5)

	away := s.newClient(t, client.Config{})
	must(away.Upsert(ctx, "orders", order{ID: 6}))
	expectError(t, away.Close(), client.ErrUnsent)
}

func TestRestoredPublishStoreIsRefused(t *testing.T) {
	s, ctx, path := newShop(t), t.Context(), filepath.Join(t.TempDir(), "writes")
	publish := func() error {
		c := s.newClient(t, client.Config{Writes: must(client.OpenDiskPublishStore(path, 0))})
		must(c.Upsert(ctx, "orders", order{ID: 1}))
		return errors.Join(c.Connect(ctx), c.Flush(ctx), c.Close())
	}
	check(publish())
	backup := must(os.ReadFile(path))
	check(publish())
	check(os.WriteFile(path, backup, 0o600))
	expectError(t, publish(), client.ErrStoreBehind)
}

func TestSQLRecoveryPoints(t *testing.T) {
	engines := map[testdb.Engine]event.Engine{testdb.SQLite: event.SQLite, testdb.Postgres: event.Postgres}
	if testdb.Full() {
		engines[testdb.MySQL], engines[testdb.MariaDB] = event.MySQL, event.MariaDB
	}
	for server, engine := range engines {
		db, ctx := testdb.New(t, server).DB, t.Context()
		points, others := must(client.NewSQLRecoveryPoints(ctx, db, engine, "shop")), must(client.NewSQLRecoveryPoints(ctx, db, engine, "other"))
		want := event.Bookmark{Position: 2, Table: event.TableName{Name: "it's"}}
		check(errors.Join(points.Save(ctx, "a", event.Bookmark{Position: 1}), points.Save(ctx, "a", want), points.Save(ctx, "A", event.Bookmark{})))
		got, _, err := points.Load(ctx, "a")
		if _, strays, _ := others.Load(ctx, "a"); err != nil || got != want || strays {
			t.Errorf("%s: got %s, %v; in another group: %t", engine, got, err, strays)
		}
	}
}

func TestCloseSavesTheEventThatWasInHand(t *testing.T) {
	s, ctx := newShop(t), t.Context()
	s.publish(1, 2)
	first, inHand := s.newClient(t, client.Config{}), make(chan struct{})
	check(first.Connect(ctx))
	billing := client.Subscribe{Name: "billing", From: client.MostRecent(client.Start), Handler: func(ctx context.Context, _ *client.Message) error {
		close(inHand)
		<-ctx.Done()
		time.Sleep(100 * time.Millisecond) // work that outlasts the call of Close
		return nil
	}}
	must(first.Subscribe(ctx, billing))
	<-inHand
	check(first.Close())

	second, ids := s.newClient(t, client.Config{}), make(chan int, 2)
	check(second.Connect(ctx))
	billing.Handler = into(ids)
	must(second.Subscribe(ctx, billing))
	expect(t, ids, 2)
}
