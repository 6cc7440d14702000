package node

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httputil"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/sqlsync-io/sqlsync/connection"
	"github.com/sqlsync-io/sqlsync/internal/config"
)

// These headers of an answer give the URL of the group's active node, and those of all live members.
const (
	activeHeader  = "Sqlsync-Active"
	membersHeader = "Sqlsync-Members"
)

// guestHandler serves a request, such as a subscription, on the group's active node. Its context
// ends when it must return. It sets its own deadlines, and limits the request's body.
type guestHandler func(w http.ResponseWriter, r *http.Request, p *pipeline)

var guestRoutes = map[string]guestHandler{}

// serveOnActive adds a route, whose path has a {group}. It is called by init functions.
func serveOnActive(route string, h guestHandler) { guestRoutes[route] = h }

// guests are the requests in hand that use a pipeline's queue.
type guests struct {
	mu     sync.Mutex
	closed bool
	// stay ends when those who have come so far must leave. It is zero until one comes.
	stay    ending
	present sync.WaitGroup
}

// admit returns what ends the guest's stay. If it admits, the guest must call present.Done.
func (g *guests) admit() (stay ending, admitted bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.closed {
		return stay, false
	}
	if g.stay.end == nil {
		g.stay = newEnding()
	}
	g.present.Add(1)
	return g.stay, true
}

// dismiss tells the present guests to leave. Others may come.
func (g *guests) dismiss() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.stay.end != nil {
		g.stay.end(nil)
		g.stay = ending{}
	}
}

// close returns once the last guest has left.
func (g *guests) close() {
	g.mu.Lock()
	g.closed = true
	g.mu.Unlock()
	g.dismiss()
	g.present.Wait()
}

// GuestRoutes returns the handlers that the HTTP server must mount, by their patterns. A member that
// does not run a request's group passes the request on to the one that does.
func (n *Node) GuestRoutes() map[string]http.Handler { return n.guestHandlers(true) }

func (n *Node) guestHandlers(passOn bool) map[string]http.Handler {
	handlers := map[string]http.Handler{}
	for route, h := range guestRoutes {
		handlers[route] = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			setDeadlines(w, time.Time{})
			if passOn {
				w.Header().Set(membersHeader, strings.Join(n.memberURLs(), ", "))
			}
			switch group := r.PathValue("group"); {
			case n.serveHere(w, r, h):
			case !slices.ContainsFunc(n.knownGroups(), func(g config.Group) bool { return g.Name == group }):
				turnAway(w, http.StatusNotFound, unknownGroup(group))
			case passOn && n.cluster != nil:
				n.cluster.passOn(w, r, group)
			default:
				turnAway(w, http.StatusServiceUnavailable, notRunning(group))
			}
		})
	}
	return handlers
}

// serveHere reports false, and writes nothing, if the group does not run on this node.
func (n *Node) serveHere(w http.ResponseWriter, r *http.Request, h guestHandler) bool {
	g := n.groups.find(r.PathValue("group"))
	if g == nil {
		return false
	}
	s := g.running()
	if s == nil {
		return false
	}
	p := s.pipeline()
	stay, admitted := p.guests.admit()
	if !admitted {
		return false
	}
	defer p.guests.present.Done()
	if url := n.ownURL(); url != "" {
		w.Header().Set(activeHeader, url)
	}
	ctx, cancel := until(r.Context(), stay)
	defer cancel()
	// A handler that waits for a stuck client does not see its context end.
	var evicting sync.WaitGroup
	defer evicting.Wait()
	left, leave := context.WithCancel(context.Background())
	defer leave()
	evicting.Go(func() {
		select {
		case <-stay.Done():
		case <-left.Done():
		}
		for connection.Sleep(left, watchInterval) == nil {
			setDeadlines(w, time.Now())
		}
	})
	h(w, r.WithContext(ctx), p)
	return true
}

func setDeadlines(w http.ResponseWriter, at time.Time) {
	control := http.NewResponseController(w)
	_, _ = control.SetReadDeadline(at), control.SetWriteDeadline(at) // fail only on a closed connection
}

// passOn relays a request over the members' link.
func (m *membership) passOn(w http.ResponseWriter, r *http.Request, group string) {
	active, found := m.survey(r.Context(), group).active()
	if !found || active.Node == m.node.name {
		turnAway(w, http.StatusServiceUnavailable, notRunning(group))
		return
	}
	ctx, cancel := until(r.Context(), m.node.stopping)
	defer cancel()
	go m.watchActive(ctx, group, active.Node, cancel)
	_ = http.NewResponseController(w).EnableFullDuplex() // HTTP/2 always is
	proxy := httputil.ReverseProxy{
		Transport: m.client, FlushInterval: -1, ErrorLog: slog.NewLogLogger(slog.DiscardHandler, slog.LevelDebug),
		Rewrite: func(relayed *httputil.ProxyRequest) {
			relayed.Out.URL.Scheme, relayed.Out.URL.Host = "https", active.link
			relayed.Out.Header.Del("Authorization") // the link has proved more than a token does
		},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) {
			turnAway(w, http.StatusServiceUnavailable, errors.Join(notRunning(group), err))
		},
	}
	proxy.ServeHTTP(w, r.WithContext(ctx))
}

func notRunning(group string) error {
	return fmt.Errorf("no node that answers runs group %s at the moment: try again, or see sqlsync status", group)
}

func turnAway(w http.ResponseWriter, code int, reason error) {
	w.Header().Set("Content-Type", "application/json")
	if code == http.StatusServiceUnavailable {
		w.Header().Set("Retry-After", "1")
	}
	w.WriteHeader(code)
	_ = json.NewEncoder(w).Encode(Answer{Error: reason.Error()}) // the client has gone
}
