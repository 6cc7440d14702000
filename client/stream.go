package client

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/url"
	"runtime/debug"
	"time"

	"github.com/sqlsync-io/sqlsync/client/wire"
	"github.com/sqlsync-io/sqlsync/connection"
	"github.com/sqlsync-io/sqlsync/event"
)

const (
	readBuffer = 64 << 10
	// roomInterval spaces the looks at a bookmark store that is full.
	roomInterval = 20 * time.Millisecond
)

// follow streams in one session after another, and returns why that cannot go on.
func (s *Subscription) follow() error {
	for failures := 0; ; {
		current := s.session.Load()
		if current == nil || current.ctx.Err() != nil {
			select {
			case <-s.offered:
				continue
			case <-s.ctx.Done():
				return s.ctx.Err()
			}
		}
		began := time.Now()
		err := s.stream(current)
		if s.ctx.Err() != nil || connection.IsFatal(err) || isAny(err, ErrTrimmed, ErrBadBookmark, ErrBadFilter, ErrForbidden, wire.BadRequest) {
			return err
		}
		if failures++; time.Since(began) > wire.Heartbeat {
			failures = 1
		}
		// One failure is most likely the connection's, which reports its own.
		if failures == 2 && current.ctx.Err() == nil {
			s.client.except(fmt.Errorf("a subscription is interrupted, and is retried: %w", err))
		}
		select {
		case <-time.After(s.client.config.Delay.Delay(failures)):
		case <-s.offered:
		case <-s.ctx.Done():
		}
	}
}

// stream handles the events of one request.
func (s *Subscription) stream(current *session) error {
	ctx, cancel := context.WithCancel(s.ctx)
	defer cancel()
	defer context.AfterFunc(current.ctx, cancel)()
	from, recovering, err := s.from(ctx)
	if err != nil {
		return err
	}
	query := url.Values{"from": {from}, "table": s.options.Tables, "progress": {"true"}}
	if s.options.Where != "" {
		query.Set("where", s.options.Where)
	}
	_, body, err := s.client.send(ctx, current.member, request{method: http.MethodGet, path: "events", query: query})
	if err != nil {
		return err
	}
	defer body.Close()
	lines := bufio.NewScanner(body)
	lines.Buffer(make([]byte, readBuffer), math.MaxInt32)
	lines.Split(wholeLines)
	for s.ctx.Err() == nil && lines.Scan() {
		if len(lines.Bytes()) == 0 {
			continue
		}
		b, isEvent, err := readLine(lines.Bytes())
		switch {
		case err != nil:
		case isEvent && s.after == nil:
			err = errors.New("the stream does not say where it starts: check that the URL is a node's")
		case isEvent:
			err = s.receive(b, lines.Bytes())
		case s.after == nil:
			err = s.enter(ctx, b, recovering)
		default:
			err = s.receive(b, nil)
		}
		if err != nil {
			return err
		}
	}
	return fmt.Errorf("the stream from %s has ended: %w", current.address, cmp.Or(lines.Err(), io.ErrUnexpectedEOF))
}

// wholeLines leaves out a last line that was cut short.
func wholeLines(data []byte, _ bool) (int, []byte, error) {
	if end := bytes.IndexByte(data, '\n'); end >= 0 {
		return end + 1, data[:end], nil
	}
	return 0, nil, nil
}

// from returns where the next stream starts, and whether the bookmark store says so.
func (s *Subscription) from(ctx context.Context) (from string, recovering bool, err error) {
	if s.after != nil {
		return s.after.String(), false, nil
	}
	name, wanted := s.options.Name, s.options.From
	if from = cmp.Or(wanted.text, Now.text); wanted.outright || name == "" {
		return from, false, nil
	}
	b, recovering, err := s.bookmarks.MostRecent(name)
	found := recovering
	if err == nil && !found {
		b, found, err = s.client.config.RecoveryPoints.Load(ctx, name)
	}
	if found {
		from = b.String()
	}
	return from, recovering, err
}

// enter fixes the start, before any event is handled, so that a crash cannot move it.
func (s *Subscription) enter(ctx context.Context, start event.Bookmark, recovering bool) error {
	prepare := s.bookmarks.Reset
	if recovering {
		prepare = s.bookmarks.Recover
	}
	if err := prepare(s.options.Name); err != nil {
		return connection.Fatal(err)
	}
	s.after = new(start)
	if err := s.receive(start, nil); err != nil {
		return err
	}
	if s.options.Name != "" && !recovering {
		_ = s.save(ctx, new(event.Bookmark)) // keepSaving tries again, and reports
	}
	close(s.entered)
	return nil
}

// receive handles an event, or without a line a bookmark that shows progress.
func (s *Subscription) receive(b event.Bookmark, line []byte) error {
	fresh, err := s.bookmarks.Received(s.options.Name, b)
	if errors.Is(err, ErrStoreFull) {
		s.client.except(err)
		for errors.Is(err, ErrStoreFull) && connection.Sleep(s.ctx, roomInterval) == nil {
			fresh, err = s.bookmarks.Received(s.options.Name, b)
		}
	}
	if err == nil && fresh && line != nil {
		err = s.handle(&Message{Bookmark: b, JSON: bytes.Clone(line), subscription: s})
	}
	if err == nil && fresh && (line == nil || !s.options.Manual) {
		err = s.bookmarks.Processed(s.options.Name, b)
	}
	*s.after = b
	return connection.Fatal(err)
}

// handle calls the handler until it succeeds.
func (s *Subscription) handle(m *Message) error {
	for failures := 1; ; failures++ {
		err := s.callHandler(m)
		if err == nil {
			return nil
		}
		err = &HandlerError{Message: m, Err: err}
		if s.ctx.Err() != nil || connection.IsFatal(err) {
			return err
		}
		s.client.except(err)
		if err := connection.Sleep(s.ctx, s.client.config.Delay.Delay(failures)); err != nil {
			return err
		}
	}
}

func (s *Subscription) callHandler(m *Message) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
		}
	}()
	return s.options.Handler(s.ctx, m)
}
