// Package admin is a node's HTTP interface: the server, and the client that the commands use.
package admin

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/sqlsync-io/sqlsync/internal/config"
	"github.com/sqlsync-io/sqlsync/internal/control"
	"github.com/sqlsync-io/sqlsync/internal/dashboard"
	"github.com/sqlsync-io/sqlsync/internal/metrics"
	"github.com/sqlsync-io/sqlsync/internal/status"
)

const (
	requestTimeout  = 10 * time.Second
	shutdownTimeout = time.Second
	// DefaultWait is how long a wait lasts if it is given no timeout.
	DefaultWait = time.Minute
)

// Node is what the server answers for.
type Node interface {
	Status(ctx context.Context) status.Node
	Members() status.Members
	Ready() bool
	Wait(ctx context.Context) error
	Execute(ctx context.Context, c control.Command) (json.RawMessage, error)
	Reload(ctx context.Context, o control.ReloadOptions) ([]control.Reloaded, error)
	Serving(scheme, address string)
	GuestRoutes() map[string]http.Handler
}

// Server serves one node.
type Server struct {
	// Addr is the address that it listens on.
	Addr string
	http *http.Server
}

// Serve listens where the settings say, and serves until Close. With a token, every request but the
// health checks and the dashboard's files must present it; without one, only requests to a loopback name are answered.
func Serve(settings config.Node, n Node, log *slog.Logger) (*Server, error) {
	socket, err := net.Listen("tcp", settings.HTTP)
	if err != nil {
		return nil, err
	}
	scheme := "http"
	if settings.HTTPCert != "" {
		own := &certificate{certFile: settings.HTTPCert, keyFile: settings.HTTPKey}
		scheme, socket = "https", tls.NewListener(socket, &tls.Config{MinVersion: tls.VersionTLS12, GetCertificate: own.get})
	}
	n.Serving(scheme, socket.Addr().String())
	s := &Server{Addr: socket.Addr().String(), http: &http.Server{
		Handler:           routes(n, settings.HTTPToken),
		ReadHeaderTimeout: requestTimeout,
		WriteTimeout:      requestTimeout,
		IdleTimeout:       time.Minute,
		MaxHeaderBytes:    16 << 10,
		ErrorLog:          slog.NewLogLogger(log.Handler(), slog.LevelWarn),
	}}
	log.Info("serving the status", "http", strings.TrimPrefix(scheme+"://", "http://")+s.Addr)
	go func() {
		if err := s.http.Serve(socket); !errors.Is(err, http.ErrServerClosed) {
			log.Error("the HTTP server has stopped", "error", err)
		}
	}()
	return s, nil
}

// Close lets the requests in hand finish, briefly.
func (s *Server) Close() error {
	ctx, cancel := context.WithTimeout(context.Background(), shutdownTimeout)
	defer cancel()
	if s.http.Shutdown(ctx) != nil {
		return s.http.Close()
	}
	return nil
}

func routes(n Node, token string) http.Handler {
	api := http.NewServeMux()
	api.HandleFunc("GET /v1/status", func(w http.ResponseWriter, r *http.Request) { reply(w, http.StatusOK, n.Status(r.Context())) })
	api.Handle("GET /metrics", metrics.Handler(n.Status))
	api.HandleFunc("GET /v1/members", func(w http.ResponseWriter, _ *http.Request) { reply(w, http.StatusOK, n.Members()) })
	api.HandleFunc("POST /v1/wait", func(w http.ResponseWriter, r *http.Request) { serveWait(w, r, n) })
	api.HandleFunc("POST /v1/reload", func(w http.ResponseWriter, r *http.Request) { serveReload(w, r, n) })
	for verb, route := range control.Routes {
		api.HandleFunc(route, func(w http.ResponseWriter, r *http.Request) { serveCommand(w, r, n, verb) })
	}

	all := http.NewServeMux()
	all.Handle("/", requireToken(token, refuseBodies(api)))
	for route, handler := range n.GuestRoutes() {
		all.Handle(route, requireToken(token, handler))
	}
	dashboard.Mount(all)
	health := http.NewServeMux()
	all.Handle("GET /healthz", refuseBodies(health))
	all.Handle("GET /readyz", refuseBodies(health))
	health.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { reply(w, http.StatusOK, control.Answer{OK: true}) })
	health.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if !n.Ready() {
			refuse(w, http.StatusServiceUnavailable, "a source is not being captured, or this node could not take over: see sqlsync status")
			return
		}
		reply(w, http.StatusOK, control.Answer{OK: true})
	})
	return guard(token != "", all)
}

func serveCommand(w http.ResponseWriter, r *http.Request, n Node, verb control.Verb) {
	ctx, cancel := allow(w, r, verb.Timeout())
	defer cancel()
	result, err := n.Execute(ctx, control.Command{Verb: verb, Group: r.PathValue("group"), Listener: r.PathValue("name"), Args: r.URL.Query()})
	if err != nil {
		refuse(w, http.StatusConflict, err.Error())
		return
	}
	reply(w, http.StatusOK, control.Answer{OK: true, Result: result})
}

func serveReload(w http.ResponseWriter, r *http.Request, n Node) {
	ctx, cancel := allow(w, r, control.ReloadTimeout)
	defer cancel()
	query := r.URL.Query()
	reloaded, err := n.Reload(ctx, control.ReloadOptions{Local: query.Get("local") == "true", Discard: query.Get("discard") == "true"})
	switch {
	case errors.As(err, new(*config.Error)):
		refuse(w, http.StatusUnprocessableEntity, err.Error())
	case err != nil:
		refuse(w, http.StatusConflict, err.Error())
	default:
		result, _ := json.Marshal(reloaded) // only text
		reply(w, http.StatusOK, control.Answer{OK: true, Result: result})
	}
}

// allow gives a request the time, and the server more to answer in.
func allow(w http.ResponseWriter, r *http.Request, timeout time.Duration) (context.Context, context.CancelFunc) {
	deadline := time.Now().Add(timeout)
	_ = http.NewResponseController(w).SetWriteDeadline(deadline.Add(requestTimeout)) // fails only on a closed connection
	return context.WithDeadline(r.Context(), deadline)
}

func serveWait(w http.ResponseWriter, r *http.Request, n Node) {
	timeout := DefaultWait
	if text := r.URL.Query().Get("timeout"); text != "" {
		var err error
		if timeout, err = time.ParseDuration(text); err != nil || timeout <= 0 {
			refuse(w, http.StatusBadRequest, "timeout must be a duration such as 30s")
			return
		}
	}
	ctx, cancel := allow(w, r, timeout)
	defer cancel()
	switch err := n.Wait(ctx); {
	case err == nil:
		reply(w, http.StatusOK, control.Answer{OK: true})
	case ctx.Err() != nil:
		refuse(w, http.StatusGatewayTimeout, "timed out: "+err.Error())
	case errors.Is(err, control.ErrStopping):
		refuse(w, http.StatusServiceUnavailable, control.ErrStopping.Error())
	default:
		refuse(w, http.StatusConflict, err.Error())
	}
}

func refuse(w http.ResponseWriter, code int, reason string) {
	w.Header().Set("Connection", "close") // or the server would wait for a body that is not read
	reply(w, code, control.Answer{Error: reason})
}

func reply[T control.Answer | status.Node | status.Members](w http.ResponseWriter, code int, body T) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(code)
	_ = json.NewEncoder(w).Encode(body) // the client has gone
}
