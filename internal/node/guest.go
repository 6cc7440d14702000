package node

import (
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httputil"
	"strings"
	"time"

	"github.com/sqlsync-io/sqlsync/client/wire"
	"github.com/sqlsync-io/sqlsync/internal/control"
	"github.com/sqlsync-io/sqlsync/internal/feed"
	"github.com/sqlsync-io/sqlsync/internal/flow"
	"github.com/sqlsync-io/sqlsync/internal/pipeline"
)

// GuestRoutes returns the handlers that the HTTP server must mount, by their patterns. A member that
// does not run a request's group passes the request on to the one that does.
func (n *Node) GuestRoutes() map[string]http.Handler { return n.guestHandlers(true) }

func (n *Node) guestHandlers(passOn bool) map[string]http.Handler {
	handlers := map[string]http.Handler{}
	for _, route := range pipeline.GuestRoutes() {
		handlers[route] = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			feed.SetDeadlines(w, time.Time{})
			if passOn {
				w.Header().Set(wire.MembersHeader, strings.Join(n.memberURLs(), ", "))
			}
			switch group := r.PathValue("group"); {
			case n.serveHere(w, r, route):
			case n.knownGroups().Named(group) == nil:
				feed.Refuse(w, &wire.Error{Code: wire.NotFound, Message: control.UnknownGroup(group).Error()})
			case passOn && n.cluster != nil:
				n.cluster.passOn(w, r, group)
			default:
				feed.Refuse(w, notRunning(group))
			}
		})
	}
	return handlers
}

// serveHere reports false, and writes nothing, if the group does not run on this node.
func (n *Node) serveHere(w http.ResponseWriter, r *http.Request, route string) bool {
	g := n.groups.find(r.PathValue("group"))
	if g == nil {
		return false
	}
	s := g.running()
	return s != nil && s.Serve(w, r, route, n.ownURL())
}

// passOn relays a request over the members' link.
func (m *membership) passOn(w http.ResponseWriter, r *http.Request, group string) {
	active, found := m.survey(r.Context(), group).active()
	if !found || active.Node == m.node.name {
		feed.Refuse(w, notRunning(group))
		return
	}
	ctx, cancel := flow.Until(r.Context(), m.node.stopping)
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
			feed.Refuse(w, errors.Join(notRunning(group), err))
		},
	}
	proxy.ServeHTTP(w, r.WithContext(ctx))
}

func notRunning(group string) error {
	return fmt.Errorf("no node that answers runs group %s at the moment: try again, or see sqlsync status", group)
}
