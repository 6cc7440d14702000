package builtins_test

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sqlsync-io/sqlsync/connection"
	"github.com/sqlsync-io/sqlsync/internal/testdb"
	"github.com/sqlsync-io/sqlsync/listener"
)

const signingKey = "a key of 24 bytes, or so"

// proxied is the faults of a sink that is reached through a proxy.
type proxied struct{ *testdb.Proxy }

func (p proxied) fail()  { p.Cut() }
func (p proxied) stall() { p.Stall(testdb.Answers) }
func (p proxied) mend()  { p.Restore() }

// endpoint checks the signature of every request, and keeps those that it accepts.
type endpoint struct {
	proxied
	mu       sync.Mutex
	decide   func(*request) reply
	requests []*request
	accepted []envelope
}

type request struct {
	batch
	id   string
	size int
	at   time.Time
}

type reply struct {
	status        int
	header, value string
}

func newEndpoint(t *testing.T) *endpoint {
	e := new(endpoint)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			return
		}
		mac := hmac.New(sha256.New, []byte(signingKey))
		mac.Write(slices.Concat([]byte(r.Header.Get("webhook-id")+"."+r.Header.Get("webhook-timestamp")+"."), body))
		signed := slices.Contains(strings.Fields(r.Header.Get("webhook-signature")), "v1,"+base64.StdEncoding.EncodeToString(mac.Sum(nil)))
		if _, password, _ := r.BasicAuth(); !signed || password != testdb.Password || r.URL.Path != "/"+testdb.Password || r.Header.Get("X-Team") != "a" {
			t.Errorf("got %s with %v", r.URL, r.Header)
		}
		answer := e.take(&request{parse[batch](t, body), r.Header.Get("webhook-id"), len(body), time.Now()})
		if answer.header != "" {
			w.Header().Set(answer.header, answer.value)
		}
		w.WriteHeader(answer.status)
	}))
	t.Cleanup(server.Close)
	e.Proxy = testdb.NewProxy(t, server.Listener.Addr().String())
	return e
}

var accept = reply{status: http.StatusNoContent}

func (e *endpoint) take(r *request) reply {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.requests = append(e.requests, r)
	answer := accept
	if e.decide != nil {
		answer = e.decide(r)
	}
	if answer == accept {
		e.accepted = append(e.accepted, r.Events...)
	}
	return answer
}

func (e *endpoint) answer(decide func(*request) reply) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.decide = decide
}

func (e *endpoint) params() string { return e.paramsWith("") }

func (e *endpoint) paramsWith(more string) string {
	return fmt.Sprintf("{url: 'http://u:%s@%s/%[1]s', secret: [whsec_b2xk, 'whsec_%[3]s'], headers: {X-Team: a}%s}",
		testdb.Password, e.Addr, base64.StdEncoding.EncodeToString([]byte(signingKey)), more)
}

func (e *endpoint) received() []envelope {
	e.mu.Lock()
	defer e.mu.Unlock()
	return slices.Clone(e.accepted)
}

func (e *endpoint) seen() []*request {
	e.mu.Lock()
	defer e.mu.Unlock()
	return slices.Clone(e.requests)
}

func TestWebhookKeepsBodiesBelowItsOwnLimitAndTheEndpoints(t *testing.T) {
	e := newEndpoint(t)
	e.answer(func(r *request) reply {
		if r.size > 4096 {
			t.Errorf("a body has %d bytes", r.size)
		}
		if r.size > 1500 {
			return reply{status: http.StatusRequestEntityTooLarge}
		}
		return accept
	})
	l := open(t, t.TempDir(), "webhook", e.paramsWith(", max_body_size: 4KiB"))
	testdb.Must(t, l.send(inserts(1, 50, 100)...))
	requireIDs(t, e.received(), 1, 50)
	for padding, phrase := range map[int]string{2000: "413", 5000: "max_body_size"} {
		err := l.send(inserts(51, 51, padding)...)
		if fails(t, err, phrase, "public.items"); !listener.IsBadData(err) {
			t.Errorf("%v is no data error", err)
		}
	}
}

func TestWebhookBlamesTheDataForSomeAnswersOnly(t *testing.T) {
	t.Parallel()
	e := newEndpoint(t)
	l := open(t, t.TempDir(), "webhook", e.params())
	for status, bad := range map[int]bool{301: false, 308: false, 400: true, 401: false, 404: false, 410: false, 422: true, 429: false, 500: false} {
		e.answer(func(*request) reply { return reply{status, "Location", "/moved"} })
		err := l.send(inserts(1, 2, 0)...)
		if fails(t, err, fmt.Sprint(status)); listener.IsBadData(err) != bad || connection.IsFatal(err) {
			t.Errorf("%v: is a data error: %t, is fatal: %t", err, listener.IsBadData(err), connection.IsFatal(err))
		}
	}
}

func TestWebhookWaitsAsItIsAskedAndSendsOnlyThatRequestAgain(t *testing.T) {
	t.Parallel()
	e := newEndpoint(t)
	e.answer(func(*request) reply {
		if len(e.requests) == 2 {
			return reply{http.StatusTooManyRequests, "Retry-After", "1"}
		}
		return accept
	})
	l := open(t, t.TempDir(), "webhook", e.paramsWith(", max_body_size: 1KiB"))
	testdb.Must(t, l.send(inserts(1, 12, 0)...))
	requireIDs(t, e.received(), 1, 12)
	first, refused, again := e.seen()[0], e.seen()[1], e.seen()[2]
	if again.at.Sub(refused.at) < time.Second || again.id != refused.id || again.id == first.id || refused.Events[0].Repeat || !again.Events[0].Repeat {
		t.Errorf("%+v was followed by %+v", refused, again)
	}

	e.answer(func(*request) reply {
		return reply{http.StatusServiceUnavailable, "Retry-After", time.Now().Add(48 * time.Hour).UTC().Format(http.TimeFormat)}
	})
	var sending sync.WaitGroup
	sending.Go(func() { _ = l.send(inserts(13, 13, 0)...) }) // it ends with the test
	t.Cleanup(sending.Wait)
	testdb.Eventually(t, "the pause to be reported", func() error {
		if problem := l.report().Problem; !strings.Contains(problem, "a pause of 1h0m0s") {
			return errors.New(problem)
		}
		return nil
	})
}

func TestWebhookGivesUpOnSilence(t *testing.T) {
	e := newEndpoint(t)
	e.stall()
	l := open(t, t.TempDir(), "webhook", e.paramsWith(", timeout: 50ms"))
	fails(t, l.send(inserts(1, 1, 0)...), "no answer within 50ms")
	l.requireState(connection.Polling)
}

func TestWebhookTrustsOnlyAKnownAuthority(t *testing.T) {
	t.Parallel()
	server, dir := httptest.NewTLSServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})), t.TempDir()
	defer server.Close()
	fails(t, open(t, dir, "webhook", fmt.Sprintf("{url: %q}", server.URL)).send(inserts(1, 1, 0)...), "certificate")
	testdb.Must(t, os.WriteFile(filepath.Join(dir, "ca.pem"), pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600))
	testdb.Must(t, open(t, dir, "webhook", fmt.Sprintf("{url: %q, tls_ca: ca.pem}", server.URL)).send(inserts(1, 1, 0)...))
}
