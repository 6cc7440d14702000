package link

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"

	"github.com/sqlsync-io/sqlsync/crypto"
)

// Client reaches other members. As an http.RoundTripper it takes https URLs, and uses no proxy.
type Client struct {
	dialer    *tls.Dialer
	transport *http.Transport
}

// NewClient returns a client that is safe for concurrent use.
func NewClient(keys *crypto.Keyring) *Client {
	dialer := &tls.Dialer{NetDialer: &net.Dialer{Timeout: connectTimeout}, Config: keys.TLS()}
	// A connection serves one request, so none is stale after a member's restart or a partition.
	return &Client{dialer, &http.Transport{DialTLSContext: dialer.DialContext, DisableKeepAlives: true, MaxResponseHeaderBytes: maxHeader}}
}

// RoundTrip implements http.RoundTripper. Only the request's context bounds the wait for an answer.
func (c *Client) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := c.transport.RoundTrip(request)
	return response, unreachable(request.URL.Host, err)
}

func unreachable(address string, err error) error {
	switch {
	case err == nil:
		return nil
	case isKeyMismatch(err.Error()):
		return fmt.Errorf("the member at %s and this node have different keys: %s", address, KeyHint)
	}
	return fmt.Errorf("cannot reach the member at %s: %w", address, err)
}

// RemoteError is a failure that the other member has reported.
type RemoteError struct {
	Status  int
	Message string
}

func (e *RemoteError) Error() string { return e.Message }

func remoteError(response *http.Response) error {
	text, _ := io.ReadAll(io.LimitReader(response.Body, maxHeader)) // a part is better than nothing
	if response.StatusCode == http.StatusNotFound {
		text = []byte("the member does not know this request: wait until it has started, and run the same version of sqlsync on all members")
	}
	return &RemoteError{response.StatusCode, strings.TrimSpace(string(text))}
}

// Call asks the member at the address, which answers through HandleCall. If the handler fails,
// the error is a *RemoteError with its text. Only ctx bounds the wait for the answer.
func Call[Answer, Question any](ctx context.Context, c *Client, address, path string, question Question) (answer Answer, err error) {
	body, err := json.Marshal(question)
	if err != nil {
		return answer, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "https://"+address+path, bytes.NewReader(body))
	if err != nil {
		return answer, err
	}
	response, err := c.RoundTrip(request)
	if err != nil {
		return answer, err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		return answer, remoteError(response)
	}
	if err := json.NewDecoder(http.MaxBytesReader(nil, response.Body, maxMessage)).Decode(&answer); err != nil {
		return answer, fmt.Errorf("read the answer of the member at %s: %w", address, err)
	}
	return answer, nil
}

// HandleCall answers each Call of the path. The context ends when the caller goes away.
func HandleCall[Question, Answer any](s *Server, path string, handle func(context.Context, Question) (Answer, error)) {
	s.HandleFunc("POST "+path, func(w http.ResponseWriter, r *http.Request) {
		var question Question
		body, err := io.ReadAll(r.Body)
		if err == nil {
			err = json.Unmarshal(body, &question)
		}
		if err != nil {
			http.Error(w, "the member cannot read the request: "+err.Error(), http.StatusBadRequest)
			return
		}
		answer, err := handle(r.Context(), question)
		if err != nil {
			http.Error(w, err.Error(), http.StatusConflict)
			return
		}
		_ = json.NewEncoder(w).Encode(answer) // the caller notices an answer that is cut short
	})
}
