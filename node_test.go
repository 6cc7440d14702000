package sqlsync_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/sqlsync-io/sqlsync"
	"github.com/sqlsync-io/sqlsync/connection"
	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/testdb"
	"github.com/sqlsync-io/sqlsync/listener"
)

// diary notes what happens to listeners, by their names.
type diary struct {
	mu    sync.Mutex
	notes map[string][]string
}

func (d *diary) note(name, what string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.notes[name] = append(d.notes[name], what)
}

func (d *diary) await(t *testing.T, name string, want ...string) {
	t.Helper()
	testdb.Eventually(t, fmt.Sprint(name, " to note ", want), func() error {
		d.mu.Lock()
		defer d.mu.Unlock()
		if !slices.Equal(d.notes[name], want) {
			return fmt.Errorf("it has noted %v", d.notes[name])
		}
		return nil
	})
}

// diarist notes its events and the source's states, and gives up at a row with a negative id.
type diarist struct {
	connection.StateFuncs
	*diary
	name string
}

func (d *diary) newListener(_ context.Context, p listener.Params) (listener.Listener, error) {
	hear := func(state string) func(connection.State, *connection.Connection) {
		return func(connection.State, *connection.Connection) { d.note(p.Name+" hears", state) }
	}
	return diarist{connection.StateFuncs{Alive: hear("alive"), AliveSync: hear("in sync")}, d, p.Name}, nil
}

func (l diarist) ProcessEvents(_ context.Context, batch event.Batch) error {
	for _, e := range batch.Events {
		var row struct{ ID int }
		if err := e.Current().Scan(&row); err != nil || row.ID < 0 {
			return connection.Fatal(errors.Join(err, errors.New("a bad row")))
		}
		l.note(l.name, fmt.Sprint(row.ID))
	}
	return nil
}

func TestAnEmbeddedNodesLife(t *testing.T) {
	ctx, d, source := t.Context(), &diary{notes: map[string][]string{}}, testdb.New(t, testdb.SQLite)
	source.Exec(t, "CREATE TABLE items (id INTEGER PRIMARY KEY); INSERT INTO items VALUES (1)")
	one := fmt.Sprintf("node: {http: off}\ngroups:\n  shop:\n    source: %q\n    listeners:\n      first: {type: diarist}\n", source.URL)
	options := sqlsync.Options{
		Config: one, Dir: t.TempDir(), Log: slog.New(slog.NewTextHandler(t.Output(), nil)),
		Listeners: map[string]listener.Factory{"diarist": d.newListener},
	}
	opening, opened := context.WithCancel(ctx)
	node, err := sqlsync.Open(opening, options)
	opened()
	testdb.Must(t, err)
	defer node.Close()
	if _, err := sqlsync.Open(ctx, options); err == nil || !strings.Contains(err.Error(), "in use") {
		t.Fatalf("a second node on the directory: %v", err)
	}
	testdb.Must(t, node.Wait(ctx))
	d.await(t, "first hears", "alive", "in sync")

	if err := node.Reconfigure(ctx, one+"      second: {type: diraist}\n"); !errors.As(err, new(*sqlsync.ConfigError)) {
		t.Fatalf("a mistake gave %v", err)
	}
	testdb.Must(t, node.Reconfigure(ctx, one+"      second: {type: diarist, manual_start: true}\n"))
	testdb.Must(t, node.Reload(ctx))
	status, err := node.Status(ctx)
	if testdb.Must(t, err); status.Groups[0].Listeners[1].State != "stopped" {
		t.Fatalf("the status is %+v", status)
	}
	testdb.Must(t, node.StartListener(ctx, "shop", "second"))
	source.Exec(t, "INSERT INTO items VALUES (2)")
	testdb.Must(t, node.Wait(ctx))
	d.await(t, "first", "1", "2")
	d.await(t, "second", "1", "2")
	d.await(t, "second hears", "alive", "in sync")

	testdb.Must(t, node.StopListener(ctx, "shop", "second"))
	source.Exec(t, "INSERT INTO items VALUES (3)")
	testdb.Must(t, node.Wait(ctx))
	d.await(t, "first", "1", "2", "3")
	d.await(t, "second", "1", "2")
	testdb.Must(t, node.Reconfigure(ctx, one))
	testdb.Must(t, node.RemoveListener(ctx, "shop", "second"))
	status, err = node.Status(ctx)
	if testdb.Must(t, err); len(status.Groups[0].Listeners) != 1 {
		t.Fatalf("after the removal the status is %+v", status)
	}
	testdb.Must(t, node.Close())

	node, err = sqlsync.Open(ctx, options)
	testdb.Must(t, err)
	source.Exec(t, "PRAGMA busy_timeout = 60000; INSERT INTO items VALUES (-1)")
	<-node.Done()
	if err := node.Wait(ctx); !errors.Is(err, sqlsync.ErrStopped) {
		t.Errorf("a wait after the end gave %v", err)
	}
	if err := node.Close(); err == nil || !strings.Contains(err.Error(), "a bad row") {
		t.Errorf("the node stopped with %v", err)
	}
}
