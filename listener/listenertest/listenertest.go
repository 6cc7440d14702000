// Package listenertest tests a listener without a database. A Harness stands for the node: it makes
// the listener from its parameters, and gives it batches by the rules of the contract.
//
//	orders := listenertest.NewTable("orders", listenertest.Key("id", event.KindInt))
//	h := listenertest.New(t, newAudit, "path: audit.log")
//	err := h.Commit(orders.Insert(listenertest.Row{"id": 7}))
package listenertest

import (
	"context"
	"io"
	"log/slog"
	"testing"

	"github.com/sqlsync-io/sqlsync/crypto"
	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/config"
	"github.com/sqlsync-io/sqlsync/listener"
)

// Params returns what a node would give a Factory for a params section with that YAML text. Its
// Dir is a new temporary folder, its key that of $SQLSYNC_KEY, and its Source has no rows to fetch.
func Params(t testing.TB, yaml string) listener.Params {
	t.Helper()
	keys, err := crypto.LoadKeyring("")
	must(t, err)
	decode, err := config.ParseParams(yaml, keys)
	must(t, err)
	return listener.Params{
		Name: "test", Stream: "0123456789abcdef", Group: "test", Database: "test", Dir: t.TempDir(),
		Decode: decode, Keys: keys, Source: noSource{}, Log: slog.New(slog.NewTextHandler(t.Output(), nil)),
	}
}

type noSource struct{}

func (noSource) Identity(context.Context) (string, error) { return "listenertest", nil }

func (noSource) FetchRow(context.Context, *event.Table, event.Row) (event.Row, error) {
	return nil, listener.ErrNoFetch
}

// Harness runs one listener, and closes it when the test ends. Its methods return the listener's
// errors, a panic among them, and fail the test for a mistake of the test's own.
type Harness struct {
	// Listener is the current one: Takeover makes another.
	Listener listener.Listener
	Params   listener.Params
	// BatchSize, if set, splits a transaction with more events into batches that continue.
	BatchSize int

	t       testing.TB
	factory listener.Factory
	epoch   uint64
	// history holds all transactions; the first has position 2, after that of the first copy.
	history []*transaction
	// delivered counts those that the listener has.
	delivered        int
	started, resumed bool
	home             string
}

// New makes a listener from the YAML text of its params section.
func New(t testing.TB, factory listener.Factory, yaml string) *Harness {
	t.Helper()
	return NewWithParams(t, factory, Params(t, yaml))
}

// NewWithParams is New for a test that adjusts what Params returned.
func NewWithParams(t testing.TB, factory listener.Factory, params listener.Params) *Harness {
	t.Helper()
	h := &Harness{Params: params, t: t, factory: factory}
	t.Cleanup(h.close)
	h.open()
	return h
}

// Takeover does what a crash does at its worst moment. It replaces the listener, raises the epoch,
// and delivers the last transaction again, flagged, unless the listener's own checkpoint has it.
func (h *Harness) Takeover() error {
	h.t.Helper()
	h.close()
	h.open()
	h.delivered = max(h.delivered-1, 0)
	return h.Retry()
}

func (h *Harness) open() {
	h.t.Helper()
	l, err := h.factory(h.t.Context(), h.Params)
	must(h.t, err)
	h.Listener, h.started, h.resumed = l, false, false
	h.epoch++
}

func (h *Harness) close() {
	if closer, closes := h.Listener.(io.Closer); closes {
		if err := closer.Close(); err != nil {
			h.t.Errorf("closing the listener: %v", err)
		}
	}
	h.Listener = nil
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
