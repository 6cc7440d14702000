package testnode

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/sqlsync-io/sqlsync/internal/testdb"
)

// Status is the answer to GET /v1/status. It is spelled out here so that renaming a field breaks a test.
type Status struct {
	Node string `json:"node"`
	Verdict
	Groups   []Group  `json:"groups"`
	Problems []string `json:"problems"`
}

// Verdict is the health and the alarms of a node, a group or a listener.
type Verdict struct {
	Health string `json:"health"`
	Alarms []struct {
		Name    string `json:"name"`
		Message string `json:"message"`
		Remedy  string `json:"remedy"`
	} `json:"alarms"`
}

// Raises reports whether there is an alarm of that name.
func (v Verdict) Raises(name string) bool {
	for _, alarm := range v.Alarms {
		if alarm.Name == name {
			return true
		}
	}
	return false
}

// Lag is how far capture or a listener is behind, and its last error.
type Lag struct {
	LagSeconds float64 `json:"lag_seconds"`
	LagBytes   int64   `json:"lag_bytes"`
	LastError  *struct {
		Message string    `json:"message"`
		Time    time.Time `json:"time"`
		Remedy  string    `json:"remedy"`
	} `json:"last_error"`
}

// Table is what a listener has taken of one table.
type Table struct {
	Name    string `json:"name"`
	Copied  int    `json:"copied"`
	Inserts int    `json:"inserts"`
	Updates int    `json:"updates"`
	Deletes int    `json:"deletes"`
}

// Group is one listener group's part of a Status.
type Group struct {
	Verdict
	Name       string `json:"name"`
	Active     string `json:"active"`
	Standby    string `json:"standby"`
	Redundant  bool   `json:"redundant"`
	Epoch      uint64 `json:"epoch"`
	Unmeasured bool   `json:"unmeasured"`
	Source     struct {
		Lag
		RetainedBytes  int64  `json:"retained_bytes"`
		CapturedEvents int    `json:"captured_events"`
		Connection     string `json:"connection"`
		Error          string `json:"error"`
	} `json:"source"`
	Queue struct {
		DiskBytes int64  `json:"disk_bytes"`
		Paused    bool   `json:"paused"`
		Error     string `json:"error"`
	} `json:"queue"`
	Listeners []Listener `json:"listeners"`
	Problems  []string   `json:"problems"`
}

// Listener is one listener's part of a Status.
type Listener struct {
	Verdict
	Lag
	DeliveredEvents int     `json:"delivered_events"`
	Tables          []Table `json:"tables"`
	Name            string  `json:"name"`
	State           string  `json:"state"`
	Connection      string  `json:"connection"`
	QueuedEvents    int     `json:"queued_events"`
	DeadLetters     int     `json:"dead_letters"`
	Conflicts       int     `json:"conflicts"`
	Replacements    int     `json:"replacements"`
	Error           string  `json:"error"`
	Alert           string  `json:"alert"`
	Copy            struct {
		TablesDone int `json:"tables_done"`
		Rows       int `json:"rows"`
	} `json:"copy"`
}

// Listener returns the first listener of the first group, which is the only one of a sync.
func (s Status) Listener() Listener { return s.Groups[0].Listeners[0] }

// Trouble returns the errors of all sources, queues and holding listeners, one to a line.
func (s Status) Trouble() string {
	var all []string
	for _, g := range s.Groups {
		all = append(all, g.Source.Error, g.Queue.Error)
		for _, l := range g.Listeners {
			if l.State == "holding" {
				all = append(all, l.Error)
			}
		}
	}
	return strings.TrimSpace(strings.Join(all, "\n"))
}

var servingAt = regexp.MustCompile(` http=(\S+)\n`)

// Addr waits until the process serves HTTP, and returns the host:port.
func (p *Process) Addr(t testing.TB) (addr string) {
	t.Helper()
	p.eventually(t, "its HTTP address", func() error {
		match := servingAt.FindStringSubmatch(p.Log())
		if match == nil {
			return errors.New("it has logged none")
		}
		addr = match[1]
		return nil
	})
	return addr
}

// request returns the body of the node's answer, which is an error unless its code is 200.
func (p *Process) request(t testing.TB, method, path string) ([]byte, error) {
	t.Helper()
	request, err := http.NewRequest(method, "http://"+p.Addr(t)+path, nil)
	testdb.Must(t, err)
	client := http.Client{Timeout: 2 * patience(), Transport: &http.Transport{DisableKeepAlives: true}}
	response, err := client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if forbidden.Match(body) {
		t.Errorf("%s shows a stack trace or a password: %s", path, body)
	}
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: %s", response.Status, body)
	}
	return body, err
}

// Status returns the node's status.
func (p *Process) Status(t testing.TB) (status Status) {
	t.Helper()
	body, err := p.request(t, http.MethodGet, "/v1/status")
	testdb.Must(t, err)
	testdb.Must(t, json.Unmarshal(body, &status))
	return status
}

// Metrics returns what the node serves to Prometheus.
func (p *Process) Metrics(t testing.TB) string {
	t.Helper()
	body, err := p.request(t, http.MethodGet, "/metrics")
	testdb.Must(t, err)
	return string(body)
}

// WaitStatus waits for a status that meets a condition, and returns it.
func (p *Process) WaitStatus(t testing.TB, what string, condition func(Status) bool) (status Status) {
	t.Helper()
	p.eventually(t, what, func() error {
		if status = p.Status(t); !condition(status) {
			return fmt.Errorf("the status is %+v", status)
		}
		return nil
	})
	return status
}

// Wait returns once every listener has all that was committed before the call, as the wait
// command does. It outlasts a hold.
func (p *Process) Wait(t testing.TB) {
	t.Helper()
	_, err := p.request(t, http.MethodPost, "/v1/wait?timeout="+patience().String())
	testdb.Must(t, err)
}

// Settle is Wait for a test that expects no trouble, and fails as soon as any is reported.
func (p *Process) Settle(t testing.TB) {
	t.Helper()
	for step, waited := time.Second, time.Duration(0); ; step, waited = 2*step, waited+step {
		_, err := p.request(t, http.MethodPost, "/v1/wait?timeout="+step.String())
		if err == nil {
			return
		}
		if p.Status(t).Trouble() != "" || waited > patience() {
			t.Fatal(err)
		}
	}
}

// WaitHolding waits until a source, queue or listener reports trouble that mentions all the
// phrases, and returns its text.
func (p *Process) WaitHolding(t testing.TB, phrases ...string) string {
	t.Helper()
	return p.WaitStatus(t, fmt.Sprintf("a hold that mentions %q", phrases), func(s Status) bool {
		return s.Trouble() != "" && mentions(s.Trouble(), phrases) == nil
	}).Trouble()
}
