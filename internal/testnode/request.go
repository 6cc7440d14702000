package testnode

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/sqlsync-io/sqlsync/internal/testdb"
)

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

// WaitListener waits until the first group has a listener of that name which meets a condition.
func (p *Process) WaitListener(t testing.TB, name, what string, condition func(Listener) bool) {
	t.Helper()
	p.WaitStatus(t, name+" "+what, func(s Status) bool {
		return slices.ContainsFunc(s.Groups[0].Listeners, func(l Listener) bool { return l.Name == name && condition(l) })
	})
}
