package admin

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/sqlsync-io/sqlsync/connection"
	"github.com/sqlsync-io/sqlsync/internal/config"
	"github.com/sqlsync-io/sqlsync/internal/control"
	"github.com/sqlsync-io/sqlsync/internal/status"
)

const (
	maxResponseBytes = 16 << 20
	waitRetryDelay   = 25 * time.Millisecond
	// replyGrace is how long after its timeout a node has to say who is behind.
	replyGrace = 2 * time.Second
)

// Client talks to the node at an address, HOST:PORT.
type Client struct {
	Addr, Token string
	// TLS is nil for plain HTTP.
	TLS *tls.Config
}

// URL is that of the node's root.
func (c Client) URL() string {
	if c.TLS != nil {
		return "https://" + c.Addr
	}
	return "http://" + c.Addr
}

// direct follows no proxy setting and no redirect, so the token goes to the node alone.
func (c Client) direct() *http.Client {
	return &http.Client{
		Transport:     &http.Transport{TLSClientConfig: c.TLS, DisableKeepAlives: true},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

// unavailableError means that no node answered, or that it is shutting down.
type unavailableError struct{ error }

// Status returns the node's status.
func (c Client) Status(ctx context.Context) (report status.Node, err error) {
	body, err := c.call(ctx, requestTimeout, http.MethodGet, "/v1/status")
	if err == nil && (json.Unmarshal(body, &report) != nil || report.Groups == nil) {
		err = c.stranger()
	}
	return report, err
}

// Members returns the members that the node knows to be alive.
func (c Client) Members(ctx context.Context) (all status.Members, err error) {
	body, err := c.call(ctx, requestTimeout, http.MethodGet, "/v1/members")
	if err == nil && (json.Unmarshal(body, &all) != nil || all.Members == nil) {
		err = c.stranger()
	}
	return all, err
}

// Wait returns once all that was committed before the call is acknowledged. It outlasts a node
// that is not up yet, or restarts.
func (c Client) Wait(ctx context.Context, timeout time.Duration) error {
	deadline := time.Now().Add(timeout)
	for {
		left := max(time.Until(deadline), time.Millisecond)
		_, err := c.command(ctx, max(left, left+replyGrace), http.MethodPost, "/v1/wait?timeout="+url.QueryEscape(left.String()))
		if _, again := errors.AsType[unavailableError](err); !again {
			return err
		}
		if time.Until(deadline) < waitRetryDelay {
			return fmt.Errorf("timed out: %w", err)
		}
		if err := connection.Sleep(ctx, waitRetryDelay); err != nil {
			return err
		}
	}
}

// Reload has the members apply their config files. A mistake in one is a *config.Error.
func (c Client) Reload(ctx context.Context, o control.ReloadOptions) (reloaded []control.Reloaded, err error) {
	a, err := c.command(ctx, control.ReloadTimeout+replyGrace, http.MethodPost, fmt.Sprintf("/v1/reload?local=%t&discard=%t", o.Local, o.Discard))
	if err == nil && json.Unmarshal(a.Result, &reloaded) != nil {
		err = c.stranger()
	}
	return reloaded, err
}

// Execute has a group's active node carry out a command, and returns its result, if it has one.
func (c Client) Execute(ctx context.Context, command control.Command) (json.RawMessage, error) {
	method, path, _ := strings.Cut(control.Routes[command.Verb], " ")
	path = strings.NewReplacer("{group}", url.PathEscape(command.Group), "{name}", url.PathEscape(command.Listener)).Replace(path)
	a, err := c.command(ctx, command.Verb.Timeout()+replyGrace, method, path+"?"+command.Args.Encode())
	return a.Result, err
}

// Ask is Execute for a command that has a result.
func Ask[Result any](ctx context.Context, c Client, command control.Command) (result Result, err error) {
	text, err := c.Execute(ctx, command)
	if err == nil && json.Unmarshal(text, &result) != nil {
		err = c.stranger()
	}
	return result, err
}

func (c Client) command(ctx context.Context, timeout time.Duration, method, path string) (a control.Answer, err error) {
	body, err := c.call(ctx, timeout, method, path)
	if err == nil && (json.Unmarshal(body, &a) != nil || !a.OK) {
		err = c.stranger()
	}
	return a, err
}

func (c Client) call(ctx context.Context, timeout time.Duration, method, path string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, method, c.URL()+path, nil)
	if err != nil {
		return nil, err
	}
	if c.Token != "" {
		request.Header.Set("Authorization", "Bearer "+c.Token)
	}
	response, err := c.direct().Do(request)
	switch {
	case errors.As(err, new(*tls.CertificateVerificationError)):
		return nil, fmt.Errorf("the node at %s is not trusted (%w): pass its authority's certificate with --ca, and a host that its own names", c.Addr, errors.Unwrap(err))
	case errors.Is(err, http.ErrSchemeMismatch):
		return nil, fmt.Errorf("the node at %s does not speak TLS: leave out https:// and --ca", c.Addr)
	case err != nil:
		return nil, c.unreachable(errors.Unwrap(err))
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxResponseBytes))
	if err != nil {
		return nil, c.unreachable(err)
	}
	var refusal control.Answer
	switch {
	case response.StatusCode == http.StatusOK:
		return body, nil
	case response.StatusCode == http.StatusBadRequest && strings.Contains(string(body), "HTTPS server"):
		return nil, fmt.Errorf("the node at %s speaks TLS: pass --addr https://%[1]s", c.Addr)
	case json.Unmarshal(body, &refusal) != nil || refusal.Error == "":
		return nil, c.stranger()
	case response.StatusCode == http.StatusUnprocessableEntity:
		return nil, config.Place{}.Errorf("%s", refusal.Error)
	case response.StatusCode == http.StatusServiceUnavailable:
		return nil, unavailableError{errors.New(refusal.Error)}
	}
	return nil, errors.New(refusal.Error)
}

func (c Client) unreachable(cause error) error {
	return unavailableError{fmt.Errorf("no node answers at %s (%w): start one, or pass its address with --addr", c.Addr, cause)}
}

func (c Client) stranger() error {
	return fmt.Errorf("what answers at %s is not a sqlsync node: pass the node's address with --addr", c.Addr)
}
