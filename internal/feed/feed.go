// Package feed is a node's HTTP side of subscribing and publishing, as docs/wire.md describes it.
//
// All subscribers of a group share one reader of its queue. A block is rendered into pages of JSON
// lines, which are kept for a while. A subscriber holds only its place and the page that it is
// being sent, so it costs little, and holds nobody up however slow it is.
package feed

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"sync"
	"time"

	"github.com/sqlsync-io/sqlsync/client/wire"
	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/eventqueue"
	"github.com/sqlsync-io/sqlsync/internal/view"
)

// maxSubscribers is how many streams a group serves at once.
const maxSubscribers = 1000

// Config is what a Feed is made from.
type Config struct {
	Queue *eventqueue.Queue
	// Tables and View are what subscribers may see.
	Tables   event.Selection
	View     *view.View
	Database string
	// Barrier returns a position at or past all that the source has committed.
	Barrier func(ctx context.Context) (event.Position, error)
	// Leased reports whether this node may still speak for the group.
	Leased func() bool
	Log    *slog.Logger
}

// Feed serves a group's subscribers. Without any it holds nothing, so it needs no closing.
type Feed struct {
	Config

	mu          sync.Mutex
	subscribers int
	press       *press
}

// New returns a Feed.
func New(config Config) *Feed { return &Feed{Config: config} }

// join counts a subscriber, who must leave.
func (f *Feed) join() (*press, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.subscribers == maxSubscribers {
		return nil, refusal(wire.TooMany, "the group has %d subscribers, which is the limit: for more, feed NATS or Kafka", maxSubscribers)
	}
	if f.subscribers++; f.press == nil {
		f.press = newPress(&f.Config)
	}
	return f.press, nil
}

func (f *Feed) leave() {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.subscribers--; f.subscribers == 0 {
		f.press.close()
		f.press = nil
	}
}

// ErrUnleased is the answer of a node that cannot be sure that it is still the active one.
var ErrUnleased = refusal(wire.Unavailable, "the group's lease has lapsed on this node: try again, or see sqlsync status")

func refusal(code wire.Code, format string, args ...any) *wire.Error {
	return &wire.Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

// explain gives an error its code.
func explain(err error) *wire.Error {
	if known, ok := errors.AsType[*wire.Error](err); ok {
		return known
	}
	if errors.Is(err, eventqueue.ErrTrimmed) {
		return refusal(wire.Trimmed, "the group no longer has the events that follow that place: subscribe from start or now, and raise the group's retention to keep more")
	}
	return refusal(wire.Unavailable, "%v", err)
}

// Refuse answers a request with an error.
func Refuse(w http.ResponseWriter, err error) {
	why := explain(err)
	if status := why.Code.Status(); status == http.StatusTooManyRequests || status >= http.StatusInternalServerError {
		w.Header().Set("Retry-After", "1")
	}
	reply(w, why.Code.Status(), why)
}

func reply[T *wire.Error | wire.Session | wire.Receipt | wire.Place](w http.ResponseWriter, status int, body T) {
	setType(w, "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // the client has gone
}

func setType(w http.ResponseWriter, contentType string) {
	w.Header().Set("Content-Type", contentType)
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "no-store")
}

// SetDeadlines bounds all further reads and writes of a request. The zero time is no bound.
func SetDeadlines(w http.ResponseWriter, at time.Time) {
	control := http.NewResponseController(w)
	_, _ = control.SetReadDeadline(at), control.SetWriteDeadline(at) // fail only on a closed connection
}
