package client

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"

	"github.com/sqlsync-io/sqlsync/client/wire"
	"github.com/sqlsync-io/sqlsync/connection"
)

// maxAnswer is the most bytes in an answer that is not a stream of events.
const maxAnswer = 4 << 20

// member is a node, and the token that it is shown.
type member struct {
	address string
	url     *url.URL
	token   string
}

// request is about the Client's group.
type request struct {
	method, path string
	query        url.Values
	body         []byte
	// patience is how long the node may think, beyond the silence that is always allowed.
	patience time.Duration
}

// watched is a request's or an answer's body, whose request is given up when the node is silent.
type watched struct {
	io.Reader
	// before and after surround each Read.
	before, after func()
	close         func()
	ctx           context.Context
}

func (w *watched) Read(p []byte) (int, error) {
	w.before()
	defer w.after()
	n, err := w.Reader.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		err = cmp.Or(context.Cause(w.ctx), err)
	}
	return n, err
}

func (w *watched) Close() error {
	w.close()
	return nil
}

// send returns a successful answer, whose body must be closed. Only the time spent waiting for the
// node counts as its silence, so a slow reader is not taken for a lost connection.
func (c *Client) send(ctx context.Context, to member, r request) (http.Header, io.ReadCloser, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	limit := c.config.Silence + r.patience
	watchdog := time.AfterFunc(limit, func() { cancel(fmt.Errorf("%s has been silent for %v", to.address, limit)) })
	arm, disarm := func() { watchdog.Reset(limit) }, func() { watchdog.Stop() }
	finish := func() {
		disarm()
		cancel(nil)
	}

	target := to.url.JoinPath("v1/groups", url.PathEscape(c.config.Group), r.path)
	target.RawQuery = r.query.Encode()
	out := (&http.Request{Method: r.method, URL: target, Header: http.Header{}, ContentLength: int64(len(r.body))}).WithContext(ctx)
	if len(r.body) > 0 {
		out.Body = &watched{Reader: bytes.NewReader(r.body), before: func() {}, after: arm, close: func() {}, ctx: ctx}
	}
	if to.token != "" {
		out.Header.Set("Authorization", "Bearer "+to.token)
	}
	response, err := c.transport.RoundTrip(out) //nolint:bodyclose // body does
	if err != nil {
		defer finish()
		return nil, nil, cmp.Or(context.Cause(ctx), fmt.Errorf("cannot reach %s: %w", to.address, err))
	}
	disarm()
	body := &watched{Reader: response.Body, before: arm, after: disarm, ctx: ctx, close: func() {
		_ = response.Body.Close() // all that matters has been read
		finish()
	}}
	if response.StatusCode == http.StatusOK || response.StatusCode == http.StatusNoContent {
		return response.Header, body, nil
	}
	defer body.Close()
	return response.Header, nil, readRefusal(response.StatusCode, body)
}

func readRefusal(status int, body io.Reader) error {
	var refusal wire.Error
	if err := readAnswer(body, &refusal); err != nil || refusal.Message == "" {
		// Whatever has answered is no node, and its word on bookmarks or writes does not count.
		refusal = wire.Error{Code: wire.Unavailable, Message: fmt.Sprintf("the answer has status %d, and is not a node's: check the URL, and whether it needs https", status)}
		if status < http.StatusInternalServerError {
			return connection.Rejected(&refusal)
		}
	}
	if refusal.Code = cmp.Or(refusal.Code, wire.CodeOf(status)); refusal.Code == wire.Unauthorized {
		refusal.Message = "the token is missing or wrong: give the node's http_token as the URL's password"
	}
	return &refusal
}

func readAnswer[T any](body io.Reader, into *T) error {
	text, err := io.ReadAll(io.LimitReader(body, maxAnswer))
	if err != nil || len(text) == 0 {
		return err
	}
	return json.Unmarshal(text, into)
}

// call sends a request whose answer is one JSON value, or nothing.
func call[T any](ctx context.Context, c *Client, to member, r request) (answer T, header http.Header, err error) {
	header, body, err := c.send(ctx, to, r)
	if err != nil {
		return answer, header, err
	}
	defer body.Close()
	if err := readAnswer(body, &answer); err != nil {
		return answer, header, fmt.Errorf("cannot read the answer of %s: %w", to.address, err)
	}
	return answer, header, nil
}
