// Package builtins_test puts every built-in listener through one suite with the built binary, and
// tests what is particular to each by calling it as the dispatcher does.
package builtins_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sqlsync-io/sqlsync/connection"
	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/config"
	_ "github.com/sqlsync-io/sqlsync/internal/node" // registers the built-in listeners
	"github.com/sqlsync-io/sqlsync/internal/testdb"
	"github.com/sqlsync-io/sqlsync/internal/testnode"
	"github.com/sqlsync-io/sqlsync/listener"
)

func TestMain(m *testing.M) { testnode.Main(m) }

// fails requires an error that has all the phrases and no password.
func fails(t *testing.T, err error, phrases ...string) {
	t.Helper()
	if err == nil || strings.Contains(err.Error(), testdb.Password) {
		t.Fatalf("got %v, want an error with %q and no password", err, phrases)
	}
	testnode.Mentions(t, err.Error(), phrases...)
}

// build makes a listener from the YAML of its parameters, as a config file in dir would.
func build(t *testing.T, dir, kind, params string) (listener.Listener, error) {
	text := fmt.Appendf(nil, "groups: {g: {source: 'sqlite:none.db', listeners: {l: {type: %s, params: %s}}}}", kind, params)
	cfg, err := config.File{Path: filepath.Join(dir, "sqlsync.yaml"), Text: text}.Load()
	testdb.Must(t, err)
	definition := cfg.Groups[0].Listeners[0]
	return definition.Factory(t.Context(), listener.Params{
		Name: "l", Group: "g", Stream: filepath.Base(dir), Database: "shop", Dir: dir, Decode: definition.DecodeParams, Log: slog.New(slog.DiscardHandler),
	})
}

// subject is a listener that a test calls by itself.
type subject struct {
	listener.Listener
	t *testing.T
}

func open(t *testing.T, dir, kind, params string) subject {
	t.Helper()
	l, err := build(t, dir, kind, params)
	testdb.Must(t, err)
	if closer, closes := l.(io.Closer); closes {
		t.Cleanup(func() { testdb.Must(t, closer.Close()) })
	}
	return subject{l, t}
}

func (s subject) send(events ...event.Event) error {
	return s.ProcessEvents(s.t.Context(), event.Batch{Epoch: 7, Events: events})
}

func (s subject) report() listener.Report { return s.Listener.(listener.Reporter).Report() }

func (s subject) requireState(want connection.State) {
	s.t.Helper()
	if got := s.report().Connection; got != want {
		s.t.Fatalf("the connection is %s, want %s", got, want)
	}
}

var items = &event.Table{TableName: event.TableName{Schema: "public", Name: "items"}, Key: []int{0}, Columns: []event.Column{
	{Name: "id", Type: event.Type{Kind: event.KindInt}}, {Name: "pad", Type: event.Type{Kind: event.KindText}},
}}

func item(id, padding int) event.Row {
	return event.Row(nil).AppendString(event.Plain, fmt.Sprint(id)).AppendString(event.Plain, strings.Repeat("x", padding))
}

func change(op event.Op, position int, before, after event.Row) event.Event {
	return event.Event{Op: op, Table: items, Before: before, After: after, Transaction: event.Transaction{Position: event.Position(position)}}
}

// inserts returns a transaction for each id from first to last.
func inserts(first, last, padding int) (events []event.Event) {
	for id := first; id <= last; id++ {
		events = append(events, change(event.OpInsert, id, nil, item(id, padding)))
	}
	return events
}

// envelope is spelled out here so that renaming a field breaks a test.
type envelope struct {
	ID, Op        string
	Before, After struct{ ID int }
	Source        struct{ DB, Table string }
	Repeat        bool `json:"possible_duplicate"`
}

// bulk is the padding of a row in a huge transaction.
var bulk = strings.Repeat("x", 16<<10)

// parse cuts the bulk out first, which the race detector would take long over.
func parse[T any](t *testing.T, text []byte) (value T) {
	t.Helper()
	text = bytes.ReplaceAll(text, []byte(`"`+bulk+`"`), []byte(`""`))
	if err := json.Unmarshal(text, &value); err != nil {
		t.Errorf("%v: %.300s", err, text)
	}
	return value
}

type batch struct {
	Events []envelope
	Epoch  int
}

func requireIDs(t *testing.T, got []envelope, first, last int) {
	t.Helper()
	var ids, want []int
	for _, e := range got {
		ids = append(ids, e.After.ID)
	}
	for id := first; id <= last; id++ {
		want = append(want, id)
	}
	if !slices.Equal(ids, want) {
		t.Fatalf("got %d rows, want %d to %d in order: %.2000s", len(ids), first, last, fmt.Sprint(ids))
	}
}

func TestBadParametersAreNamedWithoutTheirSecrets(t *testing.T) {
	for _, c := range [][3]string{
		{"jsonl", "{}", "params.path"},
		{"jsonl", "{file: x}", "path"},
		{"webhook", "{url: 'ftp://u:SECRET@example.invalid'}", "params.url"},
		{"webhook", "{url: 'http://u:12/SECRET@example.invalid'}", "%2F"},
		{"webhook", "{url: 'http://example.invalid', secret: 'SECRET!'}", "whsec_"},
		{"webhook", `{url: 'http://example.invalid', headers: {A: "SECRET\nB: c"}}`, "params.headers"},
		{"webhook", "{url: 'http://example.invalid', headers: {webhook-id: x}}", "Webhook-Id"},
		{"webhook", "{url: 'http://example.invalid', timeout: 0}", "timeout"},
		{"webhook", "{url: 'http://example.invalid', max_body_size: 5}", "1KiB"},
		{"webhook", "{url: 'http://example.invalid', tls_cert: a, tls_key: SECRET}", "tls_key"},
		{"exec", "{}", "params.command"},
		{"exec", "{command: run --password SECRET}", "shell"},
		{"nats", "{url: 'nats://u:SECRET%@example.invalid'}", "params.url"},
		{"nats", "{url: 'nats://example.invalid', subject: 'a.>'}", "{table}"},
		{"nats", "{url: 'nats://example.invalid', partitions: -1}", "partitions"},
		{"kafka", "{}", "params.brokers"},
		{"kafka", "{brokers: 'u:SECRET@example.invalid:9092'}", "params.brokers"},
		{"kafka", "{brokers: example.invalid, password: SECRET}", "params.sasl"},
	} {
		_, err := build(t, t.TempDir(), c[0], strings.ReplaceAll(c[1], "SECRET", testdb.Password))
		fails(t, err, c[2])
	}
}
