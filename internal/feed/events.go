package feed

import (
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/sqlsync-io/sqlsync/client/wire"
	"github.com/sqlsync-io/sqlsync/event"
)

// stream is one subscriber's answer.
type stream struct {
	press  *press
	filter *filter
	at     place
	// reached is a position whose transactions have all been sent.
	reached event.Position
	// covered is the last coverage that had tables, or the first.
	covered coverage

	out http.ResponseWriter
	// progress is set if the subscriber wants lines that are no events.
	progress bool
	// untold is set if nothing was sent since reached, and the subscriber has not heard of it.
	untold    bool
	unflushed bool
	flushedAt time.Time
}

// ServeEvents streams events until the request's context ends.
func (f *Feed) ServeEvents(w http.ResponseWriter, r *http.Request) {
	p, err := f.join()
	if err != nil {
		Refuse(w, err)
		return
	}
	defer f.leave()
	s := &stream{press: p, out: w}
	start, err := f.open(r, s)
	if err != nil {
		Refuse(w, err)
		return
	}
	setType(w, "application/x-ndjson")
	if r.Method == http.MethodHead {
		return
	}
	if err = s.tell(start); err == nil {
		err = s.run(r.Context())
	}
	if s.progress && r.Context().Err() == nil && json.NewEncoder(w).Encode(explain(err)) == nil {
		_ = s.flush() // the stream ends either way
	}
	// A stream has no proper end, and a tool such as curl must not report one.
	panic(http.ErrAbortHandler)
}

// open reads the request into s, and returns the bookmark after which it starts.
func (f *Feed) open(r *http.Request, s *stream) (start event.Bookmark, err error) {
	query, err := parseQuery(r, "from", "table", "where", "progress")
	if err != nil {
		return start, err
	}
	if s.progress = query.Has("progress"); s.progress && query.Get("progress") != "true" {
		return start, refusal(wire.BadRequest, "write progress=true, or leave it out")
	}
	x, err := f.extent()
	if err != nil {
		return start, err
	}
	s.covered = x.coverage
	if s.filter, err = newFilter(query["table"], query.Get("where"), x.tables); err != nil {
		return start, err
	}
	if s.at, start, err = s.press.locate(r.Context(), query.Get("from"), x); err != nil {
		return start, err
	}
	if s.reached = start.Position; !start.IsEnd() {
		s.reached--
	}
	_, err = s.next() // while a failure can still have a status
	return start, err
}

// parseQuery refuses what it does not know, since a filter that is ignored would go unnoticed.
func parseQuery(r *http.Request, known ...string) (url.Values, error) {
	query, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		return nil, refusal(wire.BadRequest, "the query is malformed: %v", err)
	}
	for name, values := range query {
		if !slices.Contains(known, name) {
			return nil, refusal(wire.BadRequest, "there is no parameter %.40q: this request takes %q", name, known)
		}
		if len(values) > 1 && name != "table" {
			return nil, refusal(wire.BadRequest, "give the parameter %q only once", name)
		}
	}
	return query, nil
}

// next returns nil at the end of what may be shown.
func (s *stream) next() (*page, error) {
	readable := s.press.Queue.Readable()
	if s.press.Queue.Captured() != s.covered.captured {
		switch now := s.press.coverage(); {
		case len(now.tables) == 0:
			s.covered.captured = now.captured
		case len(s.covered.tables) > 0 && now.since > s.reached:
			return nil, refusal(wire.Trimmed, "the group's capture has had a gap, so events are missing: read the tables anew, and subscribe from now")
		default:
			s.covered = now
		}
	}
	if s.reached >= readable {
		return nil, nil
	}
	return s.press.page(s.at, s.filter)
}

// run returns why the stream has ended.
func (s *stream) run(ctx context.Context) error {
	timer := time.NewTimer(wire.Heartbeat)
	defer timer.Stop()
	for s.unflushed = true; ctx.Err() == nil; {
		changed := s.press.Queue.Changed()
		p, err := s.next()
		switch {
		case err != nil:
		case p != nil:
			err = s.send(p)
		case s.unflushed:
			err = s.flush()
		default:
			timer.Reset(wire.Heartbeat - time.Since(s.flushedAt))
			select {
			case <-changed:
			case <-timer.C:
			case <-ctx.Done():
			}
		}
		if err == nil && time.Since(s.flushedAt) >= wire.Heartbeat {
			err = s.beat()
		}
		if err != nil {
			return err
		}
	}
	return ctx.Err()
}

func (s *stream) send(p *page) error {
	s.at = p.next
	if len(p.lines) > 0 {
		s.untold, s.unflushed = false, true
		if _, err := s.out.Write(p.lines); err != nil {
			return err
		}
	}
	if p.through <= s.reached {
		return nil
	}
	if s.reached, s.untold = p.through, true; !s.unflushed {
		return nil // a change that the subscriber does not see need not wake it
	}
	return s.tell(event.Bookmark{Position: s.reached})
}

// tell sends a line of progress.
func (s *stream) tell(b event.Bookmark) error {
	if s.untold = false; !s.progress {
		return nil
	}
	_, err := s.out.Write(append(b.Append([]byte(`{"bookmark":"`)), "\"}\n"...))
	return err
}

func (s *stream) beat() error {
	if !s.press.Leased() {
		return ErrUnleased
	}
	if s.untold {
		if err := s.tell(event.Bookmark{Position: s.reached}); err != nil {
			return err
		}
	}
	if !s.unflushed {
		if _, err := s.out.Write([]byte{'\n'}); err != nil {
			return err
		}
	}
	return s.flush()
}

func (s *stream) flush() error {
	s.unflushed, s.flushedAt = false, time.Now()
	return http.NewResponseController(s.out).Flush()
}
