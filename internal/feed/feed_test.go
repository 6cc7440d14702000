package feed

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sqlsync-io/sqlsync/client/wire"
	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/eventqueue"
	"github.com/sqlsync-io/sqlsync/internal/capture"
	"github.com/sqlsync-io/sqlsync/internal/view"
	"github.com/sqlsync-io/sqlsync/source"
)

const capturedSince = 100

var epoch = time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)

// shop is a real queue behind a Feed. Subscribers see orders without their cards, and items.
type shop struct {
	*testing.T
	sink     *capture.Capture
	queue    *eventqueue.Queue
	url      string
	unleased atomic.Bool
	tables   map[string]*event.Table
	position event.Position
	// shown is what a subscriber without a filter must get.
	shown []line
}

type line struct {
	ID, Op, Bookmark string
	After            map[string]any
	Transaction      struct {
		TotalOrder int `json:"total_order"`
	}
	wire.Error
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newShop(t *testing.T) *shop {
	s := &shop{T: t, queue: must(eventqueue.Open(t.TempDir(), eventqueue.Options{MaxMemory: 2 << 20})), tables: map[string]*event.Table{}, position: capturedSince}
	t.Cleanup(func() { s.check(s.queue.Close()) })
	s.sink = capture.New(s.queue)
	var names []event.TableName
	for _, name := range []string{"orders", "items", "secrets"} {
		text := event.Type{Kind: event.KindText}
		s.tables[name] = &event.Table{TableName: event.TableName{Name: name}, Engine: event.Postgres, Key: []int{0}, Columns: []event.Column{
			{Name: "id", Type: event.Type{Kind: event.KindInt, Size: 64}}, {Name: "card", Type: text}, {Name: "note", Type: text},
		}}
		names = append(names, s.tables[name].TableName)
	}
	s.check(errors.Join(s.sink.Advance(source.Checkpoint{Position: s.position}), s.sink.Capturing(names, s.position), s.sink.Sync()))
	rules := view.Rules{
		{Pattern: must(event.ParsePattern("orders")), Options: view.Options{Exclude: []string{"card"}}},
		{Pattern: must(event.ParsePattern("items"))},
	}
	f := New(Config{
		Queue: s.queue, Tables: rules.Selection(), View: must(view.New(rules, nil)), Log: slog.New(slog.DiscardHandler),
		Leased:  func() bool { return !s.unleased.Load() },
		Barrier: func(context.Context) (event.Position, error) { return s.queue.Head().Position + 5, nil },
	})
	server := httptest.NewServer(http.HandlerFunc(f.ServeEvents))
	t.Cleanup(server.Close)
	s.url = server.URL
	return s
}

func (s *shop) check(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

// commit inserts a row into each of the tables. A position is also the second of its commit.
func (s *shop) commit(noteSize int, tables ...string) {
	s.position += 2
	s.sink.Begin(event.Transaction{Position: s.position, CommitMicros: epoch.Add(time.Duration(s.position) * time.Second).UnixMicro()})
	ordinals, note := map[string]int{}, strings.Repeat("n", noteSize)
	for i, name := range tables {
		s.check(s.sink.Add(&event.Event{Op: event.OpInsert, Table: s.tables[name], After: must(event.NewRow(s.tables[name], i, "4111", note))}))
		if name != "secrets" {
			want := line{ID: fmt.Sprintf("%016x-%d-%s", s.position, ordinals[name], name)}
			want.Transaction.TotalOrder = i + 1
			s.shown = append(s.shown, want)
		}
		ordinals[name]++
	}
	s.check(s.sink.Commit(nil))
}

type subscriber struct {
	*shop
	response *http.Response
	lines    *bufio.Reader
}

func (s *shop) subscribe(query string) *subscriber {
	s.Helper()
	s.check(s.sink.Sync())
	response := must(http.Get(s.url + "?" + query)) //nolint:bodyclose // the cleanup does
	s.Cleanup(func() { response.Body.Close() })
	return &subscriber{s, response, bufio.NewReader(response.Body)}
}

func (s *subscriber) next() (l line) {
	s.Helper()
	for {
		text, err := s.lines.ReadBytes('\n')
		if s.check(err); len(text) > 1 {
			s.check(json.Unmarshal(text, &l))
			return l
		}
	}
}

func (s *subscriber) expect(lines ...line) {
	s.Helper()
	for _, want := range lines {
		got := s.next()
		if got.ID != want.ID || got.Transaction != want.Transaction {
			s.Fatalf("got %s, number %d (%s), want %s, number %d", got.ID, got.Transaction, got.Message, want.ID, want.Transaction)
		}
		if _, shown := got.After["card"]; shown == strings.HasSuffix(got.ID, "orders") {
			s.Fatalf("%s has the columns %v", got.ID, got.After)
		}
	}
}

func TestEveryBookmarkResumesJustAfterItsEvent(t *testing.T) {
	s, random := newShop(t), rand.New(rand.NewPCG(1, 2))
	for i := range 30 {
		tables, noteSize := make([]string, 1+random.IntN(5)), 10
		if i%12 == 5 { // it spans blocks
			tables, noteSize = make([]string, 90), 30_000
		}
		for i := range tables {
			tables[i] = []string{"orders", "items", "secrets"}[random.IntN(3)]
		}
		if s.commit(noteSize, tables...); random.IntN(3) == 0 {
			s.check(s.sink.Sync())
		}
	}
	s.subscribe("from=start").expect(s.shown...)
	for _, i := range random.Perm(len(s.shown) - 1)[:40] {
		resumed := s.subscribe("from=" + s.shown[i].ID)
		resumed.expect(s.shown[i+1 : min(i+4, len(s.shown))]...)
		resumed.response.Body.Close()
	}
}

func TestStarts(t *testing.T) {
	s := newShop(t)
	s.commit(1, "orders", "items")
	s.commit(1, "items")
	at := func(second int) string { return epoch.Add(time.Duration(second) * time.Second).Format(time.RFC3339) }
	first := map[string]int{
		"": 3, "now": 3, "start": 0, at(0): 0, at(102): 0, at(103): 2, at(104): 2, at(500): 3,
		"0000000000000066": 2, "0000000000000067": 2, "0000000000000068-0-items": 3, "0000000000000066-0-renamed": 0,
	}
	streams := map[string]*subscriber{}
	for from := range first {
		streams[from] = s.subscribe("from=" + from)
	}
	s.commit(1, "secrets", "orders")
	s.check(s.sink.Sync())
	for from, stream := range streams {
		t.Log(from)
		stream.expect(s.shown[first[from]:]...)
	}
}

func TestFiltersNarrowWhatIsShown(t *testing.T) {
	s := newShop(t)
	s.commit(1, "orders", "items", "secrets", "orders", "items")
	s.commit(1, "items", "orders")
	s.subscribe("from=start&table=items").expect(s.shown[1], s.shown[3], s.shown[4])
	s.subscribe("from=start&table=*&where="+url.QueryEscape("id in [1, 3]")).expect(s.shown[1], s.shown[2], s.shown[5])
}

func TestAFilterLetsThroughAnUpdateWithAnUnsentValue(t *testing.T) {
	s := newShop(t)
	s.position++
	s.sink.Begin(event.Transaction{Position: s.position})
	row := event.Row(nil).AppendString(event.Plain, "1").AppendString(event.Plain, "4111").AppendHeader(event.Absent, 0)
	s.check(errors.Join(s.sink.Add(&event.Event{Op: event.OpUpdate, Table: s.tables["items"], After: row}), s.sink.Commit(nil)))
	for _, where := range []string{`card == "4111"`, `note == "long"`} {
		if got := s.subscribe("from=start&where=" + url.QueryEscape(where)).next(); got.Op != "u" || got.After["card"] != "4111" {
			t.Errorf("%s shows %+v", where, got)
		}
	}
}

func TestRefusals(t *testing.T) {
	s := newShop(t)
	s.commit(1, "orders")
	for query, want := range map[string]wire.Code{
		"from=yesterday": wire.BadBookmark,
		"from=0000000000000066-r000102030405060708090a0b-orders": wire.BadBookmark,
		"from=00000000000000ff":                                  wire.BadBookmark,
		"from=0000000000000068":                                  wire.Unavailable,
		"from=0000000000000063":                                  wire.Trimmed,
		"from=0000000000000064-0-orders":                         wire.Trimmed,
		"table=secrets":                                          wire.BadFilter,
		"where=id+%3D%3D":                                        wire.BadFilter,
		"from=start&where=card+%3D%3D+%224111%22":                wire.BadFilter,
		"tables=orders":                                          wire.BadRequest,
		"where=id+%3D%3D+1&where=id+%3D%3D+2":                    wire.BadRequest,
	} {
		refused := s.subscribe(query)
		if refused.response.StatusCode != want.Status() || refused.next().Code != want {
			t.Errorf("%s has the status %d, want %s", query, refused.response.StatusCode, want)
		}
	}
}

func TestStuckSubscriberDelaysNobodyAndIsToldOfItsGap(t *testing.T) {
	s := newShop(t)
	stuck, brisk := s.subscribe("progress=true"), s.subscribe("")
	for range 36 { // more than the sockets, the pages and the queue's memory hold
		s.commit(900_000, "items")
		s.check(s.sink.Sync())
		for text := []byte{}; len(text) <= 1; {
			text = must(brisk.lines.ReadBytes('\n'))
		}
	}
	s.check(s.queue.SetCursor("listener", eventqueue.Cursor{Position: s.position}))
	for s.queue.Oldest() < s.position {
		time.Sleep(20 * time.Millisecond)
	}
	for want := s.shown; ; {
		text := must(stuck.lines.ReadString('\n'))
		if strings.Contains(text, `"code":"trimmed"`) {
			return
		}
		if strings.HasPrefix(text, `{"id"`) {
			if !strings.HasPrefix(text, `{"id":"`+want[0].ID) || len(want) == 1 {
				t.Fatalf("got %.40s, with %d events to come", text, len(want))
			}
			want = want[1:]
		}
	}
}

func TestQuietStreamBeatsShowsProgressAndEndsWithTheLease(t *testing.T) {
	s := newShop(t)
	plain, told := s.subscribe(""), s.subscribe("progress=true")
	s.commit(1, "secrets")
	s.check(s.sink.Sync())
	if start, later := told.next(), told.next(); start.Bookmark != "0000000000000064" || later.Bookmark != "0000000000000066" {
		t.Errorf("the progress is %q, then %q", start.Bookmark, later.Bookmark)
	}
	if text := must(plain.lines.ReadString('\n')); text != "\n" {
		t.Errorf("the heartbeat is %q", text)
	}
	s.unleased.Store(true)
	if end := told.next(); end.Code != wire.Unavailable {
		t.Errorf("the stream goes on with %+v", end)
	}
}

func TestGapInCaptureEndsAStream(t *testing.T) {
	s := newShop(t)
	live := s.subscribe("progress=true")
	start := live.next().Bookmark
	s.position += 50
	s.check(errors.Join(s.sink.Capturing(nil, 0), s.sink.Capturing([]event.TableName{{Name: "orders"}}, s.position)))
	s.commit(1, "orders")
	if resumed, end := s.subscribe("from="+start).next(), live.next(); resumed.Code != wire.Trimmed || end.Code != wire.Trimmed {
		t.Errorf("a new stream gets %+v, and a running one %+v", resumed, end)
	}
}

func TestSubscribersAreLimited(t *testing.T) {
	f := New(Config{})
	for range maxSubscribers {
		must(f.join())
	}
	if _, err := f.join(); !errors.Is(err, wire.TooMany) {
		t.Errorf("one too many gets %v", err)
	}
	f.leave()
	must(f.join())
}
