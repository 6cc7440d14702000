package listenertest_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/sqlsync-io/sqlsync/crypto"
	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/listener"
	"github.com/sqlsync-io/sqlsync/listener/listenertest"
)

// diary notes each call.
type diary struct {
	calls  []string
	refuse error
	kept   []event.Event
}

func (d *diary) Start(context.Context) error {
	d.calls = append(d.calls, "start")
	return nil
}

func (d *diary) Close() error {
	d.calls = append(d.calls, "close")
	return nil
}

func (d *diary) ProcessEvents(_ context.Context, batch event.Batch) error {
	call := fmt.Sprintf("epoch %d to %d:", batch.Epoch, batch.Position)
	for _, e := range batch.Events {
		if call += fmt.Sprintf(" %c %s", e.Op, e.Current()); e.PossibleDuplicate {
			call += " again"
		}
	}
	d.calls, d.kept = append(d.calls, call), batch.Events
	return d.refuse
}

func TestTheHarnessKeepsTheContract(t *testing.T) {
	d := &diary{}
	h := listenertest.New(t, func(context.Context, listener.Params) (listener.Listener, error) { return d, nil }, "")
	items := listenertest.NewTable("shop.items", listenertest.Key("id", event.KindInt), listenertest.Column("n", event.KindInt))
	copied := h.Copy(items, listenertest.Row{"id": 1})
	d.refuse = errors.New("refused")
	if err := h.Commit(items.Update(nil, listenertest.Row{"id": 1})); !errors.Is(err, d.refuse) {
		t.Errorf("a refusal came back as %v", err)
	}
	d.refuse, h.BatchSize = nil, 1
	if err := errors.Join(copied, h.Commit(items.Delete(listenertest.Row{"id": 1}), items.Insert(listenertest.Row{"id": 2, "n": 3})), h.Takeover()); err != nil {
		t.Fatal(err)
	}
	const want = `start
epoch 1 to 0: r id=1 n=NULL
epoch 1 to 2: u id=1
epoch 1 to 2: u id=1 again
epoch 1 to 0: d id=1
epoch 1 to 3: c id=2 n=3
close
start
epoch 2 to 0: d id=1 again
epoch 2 to 3: c id=2 n=3 again`
	if got := strings.Join(d.calls, "\n"); got != want {
		t.Errorf("the calls were:\n%s", got)
	}
	if d.kept[0].Table != nil {
		t.Error("an event that was not cloned outlived its batch")
	}
}

func TestParamsAreReadAsInAConfigFile(t *testing.T) {
	key := crypto.GenerateKey()
	t.Setenv(crypto.KeyVariable, key.Reveal())
	var got struct {
		Every    time.Duration
		Password string
	}
	err := listenertest.Params(t, "every: 2 days\npassword: "+crypto.NewKeyring(key).Encrypt("secret")).Decode(&got)
	if err != nil || got.Every != 48*time.Hour || got.Password != "secret" {
		t.Errorf("got %+v, %v", got, err)
	}
	if err := listenertest.Params(t, "evry: 1s").Decode(&got); err == nil || !strings.Contains(err.Error(), `did you mean "every"?`) {
		t.Errorf("an unknown key: %v", err)
	}
}

func TestATimeIsCutToMicroseconds(t *testing.T) {
	d := &diary{}
	h := listenertest.New(t, func(context.Context, listener.Params) (listener.Listener, error) { return d, nil }, "")
	visits := listenertest.NewTable("visits", listenertest.Column("at", event.KindInstant))
	err := h.Commit(visits.Insert(listenertest.Row{"at": time.Unix(0, 1999)}))
	if got := fmt.Sprint(d.calls); err != nil || !strings.Contains(got, "at=1970-01-01 00:00:00.000001+00") {
		t.Errorf("got %s, %v", got, err)
	}
}

// alterations keeps what it is told of schema changes.
type alterations []event.Alteration

func (a *alterations) ProcessEvents(_ context.Context, batch event.Batch) error {
	for _, e := range batch.Events {
		*a = append(*a, e.Alteration())
	}
	return nil
}

func TestSchemaChangesArriveAsData(t *testing.T) {
	var got alterations
	h := listenertest.New(t, func(context.Context, listener.Params) (listener.Listener, error) { return &got, nil }, "")
	items := listenertest.NewTable("shop.items", listenertest.Key("id", event.KindInt))
	if err := h.Commit(items.SchemaChange("lost a partition"), items.Alter(event.Alteration{Cause: "was dropped", Dropped: true})); err != nil {
		t.Fatal(err)
	}
	if len(got) != 2 || got[0].Cause != "lost a partition" || !got[0].Recopy || !got[1].Dropped {
		t.Errorf("the listener was told %+v", got)
	}
}
