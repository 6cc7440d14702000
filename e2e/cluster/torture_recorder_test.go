package cluster_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"sync"
	"testing"

	"github.com/sqlsync-io/sqlsync/internal/testdb"
)

// recorder is a webhook's receiver. It fails the test at an event that comes out of order, after a
// gap, or again without the flag that says so.
type recorder struct {
	url string

	mu          sync.Mutex
	epoch       uint64
	seen        map[string]bool
	transaction uint64
	tally       tally
}

type tally struct{ ticks, transfers, amount int }

func count(t *testing.T, source *testdb.Database) (all tally) {
	t.Helper()
	testdb.Eventually(t, "the source's counts", func() error {
		return source.DB.QueryRow("SELECT (SELECT count(*) FROM ticks), count(*), coalesce(sum(delta), 0) FROM pgbench_history").
			Scan(&all.ticks, &all.transfers, &all.amount)
	})
	return all
}

type recorded struct {
	ID, Op            string
	Source            struct{ Table string }
	After             struct{ N, Delta int }
	PossibleDuplicate bool `json:"possible_duplicate"`
	Transaction       struct {
		ID uint64 `json:",string"`
	}
}

// newRecorder expects all that the source commits from now on.
func newRecorder(t *testing.T, source *testdb.Database) *recorder {
	r := &recorder{seen: map[string]bool{}, tally: count(t, source)}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		var body struct{ Events []recorded }
		epoch, err := strconv.ParseUint(request.Header.Get("Sqlsync-Epoch"), 10, 64)
		// A sender can be killed in the middle of a request.
		if err != nil || json.NewDecoder(request.Body).Decode(&body) != nil {
			w.WriteHeader(http.StatusInternalServerError)
			return
		}
		r.mu.Lock()
		defer r.mu.Unlock()
		if epoch < r.epoch {
			w.WriteHeader(http.StatusConflict)
			return
		}
		r.epoch = epoch
		for _, e := range body.Events {
			if err := r.take(e); err != nil && !t.Failed() {
				t.Errorf("the recorder, in epoch %d: %v: %+v", epoch, err, e)
			}
		}
	}))
	t.Cleanup(server.Close)
	r.url = server.URL
	return r
}

func (r *recorder) take(e recorded) error {
	if r.seen[e.ID] {
		if !e.PossibleDuplicate {
			return errors.New("an event came again unflagged")
		}
		return nil
	}
	r.seen[e.ID] = true
	if e.Op != "c" || e.Transaction.ID < r.transaction {
		return fmt.Errorf("an insert of transaction %d or later was due", r.transaction)
	}
	r.transaction = e.Transaction.ID
	if e.Source.Table != "ticks" {
		r.tally.transfers++
		r.tally.amount += e.After.Delta
	} else if r.tally.ticks++; e.After.N != r.tally.ticks {
		return fmt.Errorf("tick %d was due", r.tally.ticks)
	}
	return nil
}

func (r *recorder) lastTick() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.tally.ticks
}

// compare fails the test unless the recorder has seen each of the source's ticks and transfers once.
func (r *recorder) compare(t *testing.T, source *testdb.Database) {
	t.Helper()
	r.mu.Lock()
	defer r.mu.Unlock()
	if want := count(t, source); r.tally != want {
		t.Errorf("the recorder has %+v, and the source %+v", r.tally, want)
	}
}
