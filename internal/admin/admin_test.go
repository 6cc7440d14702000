package admin

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sqlsync-io/sqlsync/internal/config"
	"github.com/sqlsync-io/sqlsync/internal/control"
	"github.com/sqlsync-io/sqlsync/internal/status"
)

type fakeNode struct {
	ready   bool
	wait    func(context.Context) error
	removed atomic.Int32
}

func (*fakeNode) Status(context.Context) status.Node {
	return status.Node{Node: "a", Groups: []status.Group{{Name: "shop"}}}
}
func (n *fakeNode) Ready() bool                    { return n.ready }
func (n *fakeNode) Wait(ctx context.Context) error { return n.wait(ctx) }
func (*fakeNode) Members() status.Members {
	return status.Members{Members: []status.Member{{Name: "a"}}}
}
func (n *fakeNode) Execute(_ context.Context, c control.Command) (json.RawMessage, error) {
	n.removed.Add(1)
	return json.Marshal(fmt.Sprint(c))
}
func (*fakeNode) Reload(context.Context, control.ReloadOptions) ([]control.Reloaded, error) {
	return nil, nil
}
func (*fakeNode) Serving(string, string)               {}
func (*fakeNode) GuestRoutes() map[string]http.Handler { return nil }

func TestGuards(t *testing.T) {
	const local, remove = "127.0.0.1:7070", "DELETE /v1/groups/g/listeners/l"
	for name, c := range map[string]struct {
		token, request, host, origin, site, authorization, body string
		want                                                    int
	}{
		"loopback":                {request: remove, host: local, want: 200},
		"localhost":               {request: remove, host: "localhost:7070", want: 200},
		"IPv6 loopback":           {request: remove, host: "[::1]:7070", want: 200},
		"same origin":             {request: remove, host: local, origin: "http://" + local, want: 200},
		"foreign name":            {request: remove, host: "rebound.example:7070", want: 403},
		"name that looks local":   {request: "GET /v1/status", host: "127.0.0.1.example", want: 403},
		"other origin":            {request: remove, host: local, origin: "http://other.example", want: 403},
		"other port":              {request: remove, host: local, origin: "http://127.0.0.1:8080", want: 403},
		"opaque origin":           {request: remove, host: local, origin: "null", want: 403},
		"another site's image":    {request: "GET /v1/status", host: local, site: "cross-site", want: 403},
		"another site's link":     {request: "GET /", host: local, site: "cross-site", want: 200},
		"the page needs no token": {token: "t", request: "GET /assets/app.js", host: local, want: 200},
		"a change by GET":         {request: "GET /v1/groups/g/listeners/l", host: local, want: 405},
		"a body":                  {request: remove, host: local, body: "x", want: 413},
		"bad timeout":             {request: "POST /v1/wait?timeout=soon", host: local, want: 400},
		"token":                   {token: "t", request: remove, host: "node.example", authorization: "Bearer t", want: 200},
		"no token":                {token: "t", request: remove, host: local, want: 401},
		"no token for the status": {token: "t", request: "GET /v1/status", host: local, want: 401},
		"no token for metrics":    {token: "t", request: "GET /metrics", host: local, want: 401},
		"wrong token":             {token: "t", request: remove, host: local, authorization: "Bearer u", want: 401},
		"token from other origin": {token: "t", request: remove, host: local, authorization: "Bearer t", origin: "http://other.example", want: 403},
		"health needs no token":   {token: "t", request: "GET /healthz", host: "node.example", want: 200},
		"not ready":               {token: "t", request: "GET /readyz", host: "node.example", want: 503},
	} {
		method, path, _ := strings.Cut(c.request, " ")
		request, response, n := httptest.NewRequest(method, path, strings.NewReader(c.body)), httptest.NewRecorder(), &fakeNode{}
		request.Host = c.host
		request.Header.Set("Origin", c.origin)
		request.Header.Set("Sec-Fetch-Site", c.site)
		request.Header.Set("Authorization", c.authorization)
		routes(n, c.token).ServeHTTP(response, request)
		if removed := n.removed.Load() > 0; response.Code != c.want || removed != (c.want == 200 && c.request == remove) {
			t.Errorf("%s: got %d, want %d; removed: %v", name, response.Code, c.want, removed)
		}
	}
}

func serve(t *testing.T, n Node) Client {
	t.Helper()
	server, err := Serve(config.Node{HTTP: "127.0.0.1:0", HTTPToken: "t"}, n, slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = server.Close() })
	return Client{Addr: server.Addr, Token: "t"}
}

func TestWaitOutlastsARestart(t *testing.T) {
	var calls atomic.Int32
	client := serve(t, &fakeNode{wait: func(context.Context) error {
		switch calls.Add(1) {
		case 1:
			return control.ErrStopping
		case 2:
			panic(http.ErrAbortHandler)
		}
		return nil
	}})
	if err := client.Wait(t.Context(), time.Minute); err != nil || calls.Load() != 3 {
		t.Fatalf("after %d calls: %v", calls.Load(), err)
	}
}

func TestWaitSaysWhoIsBehind(t *testing.T) {
	client := serve(t, &fakeNode{wait: func(ctx context.Context) error {
		<-ctx.Done()
		return errors.New("listener shop/replica is holding")
	}})
	if err := client.Wait(t.Context(), 50*time.Millisecond); err == nil || err.Error() != "timed out: listener shop/replica is holding" {
		t.Fatal(err)
	}
}

func TestAnotherServerIsNotTakenForANode(t *testing.T) {
	other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte("{}")) }))
	defer other.Close()
	client := Client{Addr: other.Listener.Addr().String()}
	_, statusErr := client.Status(t.Context())
	for _, err := range []error{statusErr, client.Wait(t.Context(), time.Minute)} {
		if err == nil || !strings.Contains(err.Error(), "not a sqlsync node") {
			t.Error(err)
		}
	}
}

func TestCommandsArriveAsSent(t *testing.T) {
	client := serve(t, &fakeNode{})
	for _, sent := range []control.Command{
		{Verb: control.Handover, Group: "shop"},
		{Verb: control.StartListener, Group: "shop", Listener: "a.b", Args: url.Values{"to": {"a&b=c", "d e"}}},
		{Verb: control.StopListener, Group: "shop", Listener: "start"},
		{Verb: control.RemoveListener, Group: "shop", Listener: "a/b"},
	} {
		if got, err := Ask[string](t.Context(), client, sent); err != nil || got != fmt.Sprint(sent) {
			t.Errorf("sent %v, and %s arrived: %v", sent, got, err)
		}
		if _, err := (Client{Addr: client.Addr}).Execute(t.Context(), sent); err == nil {
			t.Errorf("%s needs no token", sent.Verb)
		}
	}
	if _, err := (Client{Addr: client.Addr}).Members(t.Context()); err == nil {
		t.Error("members needs no token")
	}
}
