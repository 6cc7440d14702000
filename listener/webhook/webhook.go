// Package webhook is the listener that posts events to an HTTP endpoint, signed as Standard
// Webhooks specifies.
package webhook

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync/atomic"

	"github.com/sqlsync-io/sqlsync/connection"
	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/listener"
	"github.com/sqlsync-io/sqlsync/listener/internal/outlet"
)

const (
	opening, closing = `{"events":[`, `]}`
	// tries is how often a request is sent before its batch fails. A failed batch starts over, so
	// without them an endpoint that limits its rate would never get to the end of a large one.
	tries = 3
)

type sender struct {
	outlet.Link
	endpoint endpoint
	encoder  event.JSONEncoder
	maxBody  outlet.Size
	// fill is the size up to which events share a request. It falls when the endpoint answers 413.
	fill int
	// waitingOut is the failure after which a request is about to be sent again.
	waitingOut atomic.Pointer[string]
}

// New is the listener.Factory of the type webhook.
func New(_ context.Context, p listener.Params) (listener.Listener, error) {
	given := params{Timeout: outlet.DefaultTimeout, MaxBodySize: defaultMaxBody}
	if err := p.Decode(&given); err != nil {
		return nil, err
	}
	origin, badURL := given.origin()
	keys, badSecret := given.keys()
	header, badHeader := given.header()
	security, badTLS := given.TLS.Load(p.Dir)
	if err := cmp.Or(badURL, badSecret, badHeader, badTLS, outlet.CheckTimeout(given.Timeout)); err != nil {
		return nil, err
	}
	client := &http.Client{
		Transport:     &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: security, IdleConnTimeout: given.Timeout},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	return &sender{
		Link:     outlet.NewLink("webhook " + origin),
		endpoint: endpoint{client: client, url: given.URL, header: header, keys: keys, timeout: given.Timeout, sender: p.Stream + "/" + p.Name},
		encoder:  event.JSONEncoder{Database: p.Database},
		maxBody:  given.MaxBodySize, fill: int(given.MaxBodySize),
	}, nil
}

// ProcessEvents posts the batch in order, one request at a time.
func (s *sender) ProcessEvents(ctx context.Context, batch event.Batch) error {
	for events := batch.Events; len(events) > 0; {
		sent, err := s.sendSome(ctx, batch.Epoch, events)
		if err != nil {
			return err
		}
		events = events[sent:]
	}
	return nil
}

// sendSome delivers as many of the first events as fit a request, and returns their number.
func (s *sender) sendSome(ctx context.Context, epoch uint64, events []event.Event) (int, error) {
	defer s.waitingOut.Store(nil)
	for try := 1; ; try++ {
		body, n := s.encode(events)
		if len(body) > int(s.maxBody) {
			return 0, outlet.TooLarge(&events[0], len(body), s.maxBody, "raise params.max_body_size")
		}
		events = events[:n]
		err := s.endpoint.post(ctx, epoch, events, body)
		refused, answered := errors.AsType[*refusal](err)
		switch {
		case err == nil:
			return n, s.Track(nil)
		case !answered:
			refused = &refusal{}
		case refused.status == http.StatusRequestEntityTooLarge && n > 1:
			s.fill = len(body) / 2
			return 0, nil
		case refused.blamesData():
			return 0, s.Track(listener.BadData(fmt.Errorf("%w to %s", err, describe(events))))
		}
		err = s.Track(err)
		if try == tries || errors.Is(err, errTimeout) || answered && !refused.mayPass() {
			return 0, listener.RetryAfter(refused.pause, err)
		}
		s.waitingOut.Store(new(err.Error()))
		if connection.Sleep(ctx, max(refused.pause, connection.DefaultDelay.Delay(try))) != nil {
			return 0, err
		}
		events = slices.Clone(events)
		for i := range events {
			events[i].PossibleDuplicate = true
		}
	}
}

// encode makes a new body each time, since the transport may read one after its answer has come.
func (s *sender) encode(events []event.Event) ([]byte, int) {
	const usualEvent = 512
	body := append(make([]byte, 0, min(s.fill, usualEvent*len(events))+4*usualEvent), opening...)
	body, n := outlet.AppendList(body, &s.encoder, events, s.fill-len(closing))
	return append(body, closing...), n
}

func describe(events []event.Event) string {
	if len(events) == 1 {
		return fmt.Sprintf("event %s", events[0].ID())
	}
	return fmt.Sprintf("the %d events from %s", len(events), events[0].ID())
}

// Report implements listener.Reporter.
func (s *sender) Report() listener.Report {
	report := s.Link.Report()
	if failure := s.waitingOut.Load(); failure != nil {
		report.Problem = *failure
	}
	return report
}

// Close implements io.Closer.
func (s *sender) Close() error {
	s.endpoint.client.CloseIdleConnections()
	return nil
}
