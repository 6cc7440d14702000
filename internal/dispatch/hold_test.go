package dispatch

import (
	"fmt"
	"log/slog"
	"strings"
	"testing"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/testdb"
)

func TestAHoldWhoseTextKeepsChangingIsLoggedOnce(t *testing.T) {
	r, l := newRig(t), &recorder{}
	var log strings.Builder
	d := r.dispatcher(l)
	d.Log = slog.New(slog.NewTextHandler(&log, nil))
	stop := r.run(d)
	r.wait(d, 1)
	for range 2 {
		port := 40000
		l.refuseWith(func(event.Batch) error {
			if port++; port < 40020 {
				return fmt.Errorf("read tcp 127.0.0.1:%d: connection reset", port)
			}
			return nil
		})
		r.wait(d, r.commit("a:1"))
	}
	stop()
	if got := strings.Count(log.String(), "the listener holds"); got != 2 {
		t.Errorf("two holds gave %d warnings:\n%s", got, &log)
	}
}

func TestAnUnfencedListenerGetsNothingWithoutALease(t *testing.T) {
	r, l := newRig(t), &recorder{}
	d := r.dispatcher(l)
	d.Leased = func() bool { return false }
	stop := r.run(d)
	testdb.Eventually(t, "the listener to hold", func() error {
		if status := d.Status(); !strings.Contains(status.Error, "lease") {
			return fmt.Errorf("the status is %+v", status)
		}
		return nil
	})
	stop()
	l.expect(t)

	d.Leased = func() bool { return true }
	l.refuseWith(func(batch event.Batch) error {
		if batch.Epoch != d.Epoch {
			t.Errorf("a batch has epoch %d", batch.Epoch)
		}
		return nil
	})
	r.run(d)
	r.wait(d, 1)
	if state := d.Status().State; state != Running {
		t.Errorf("in its second run the listener is %s", state)
	}
}
