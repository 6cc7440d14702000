package webhook

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/listener"
)

const (
	idHeader        = "Webhook-Id"
	timestampHeader = "Webhook-Timestamp"
	signatureHeader = "Webhook-Signature"
	epochHeader     = "Sqlsync-Epoch"

	// maxDrained is how much of an answer is read, so that its connection can be used again.
	maxDrained = 64 << 10
)

var errTimeout = errors.New("no answer")

// endpoint sends single requests.
type endpoint struct {
	client  *http.Client
	url     string
	header  http.Header
	keys    [][]byte
	timeout time.Duration
	// sender sets this listener's message ids apart from those of others with the same endpoint.
	sender string
}

// post returns a *refusal for any answer but 2xx.
func (p *endpoint) post(ctx context.Context, epoch uint64, events []event.Event, body []byte) error {
	ctx, cancel := context.WithTimeoutCause(ctx, p.timeout, errTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, p.url, bytes.NewReader(body))
	if err != nil {
		return withoutURL(err)
	}
	id, timestamp := p.messageID(events), strconv.FormatInt(time.Now().Unix(), 10)
	request.Header = p.header.Clone()
	request.Header.Set(idHeader, id)
	request.Header.Set(timestampHeader, timestamp)
	request.Header.Set(epochHeader, strconv.FormatUint(epoch, 10))
	if len(p.keys) > 0 {
		request.Header.Set(signatureHeader, sign(p.keys, id, timestamp, body))
	}
	response, err := p.client.Do(request)
	if err != nil {
		if errors.Is(context.Cause(ctx), errTimeout) {
			return fmt.Errorf("%w within %s: if the endpoint needs longer, raise params.timeout or lower params.max_body_size", errTimeout, p.timeout)
		}
		return withoutURL(err)
	}
	defer response.Body.Close()
	_, _ = io.CopyN(io.Discard, response.Body, maxDrained) // the status has decided
	if response.StatusCode/100 == 2 {
		return nil
	}
	return &refusal{response.StatusCode, retryAfter(response.Header.Get("Retry-After"))}
}

// messageID is the same whenever the same events are sent together.
func (p *endpoint) messageID(events []event.Event) string {
	hash := sha256.New()
	hash.Write([]byte(p.sender))
	var id []byte
	for i := range events {
		id = events[i].AppendID(append(id[:0], ' '))
		hash.Write(id)
	}
	return "msg_" + hex.EncodeToString(hash.Sum(nil)[:16])
}

func sign(keys [][]byte, id, timestamp string, body []byte) string {
	signatures := make([]string, len(keys))
	for i, key := range keys {
		mac := hmac.New(sha256.New, key)
		mac.Write([]byte(id + "." + timestamp + "."))
		mac.Write(body)
		signatures[i] = "v1," + base64.StdEncoding.EncodeToString(mac.Sum(nil))
	}
	return strings.Join(signatures, " ")
}

func withoutURL(err error) error {
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return failure.Err
	}
	return err
}

// retryAfter reads seconds or a date. Anything else asks for no pause.
func retryAfter(text string) time.Duration {
	if seconds, err := strconv.ParseUint(text, 10, 31); err == nil || errors.Is(err, strconv.ErrRange) {
		return min(time.Duration(seconds)*time.Second, listener.MaxRetryAfter)
	}
	if at, err := http.ParseTime(text); err == nil {
		return min(max(time.Until(at), 0), listener.MaxRetryAfter)
	}
	return 0
}

// refusal is an answer other than 2xx. Its body and Location stay out of the error, since they may
// repeat the request's secrets.
type refusal struct {
	status int
	pause  time.Duration
}

func (r *refusal) Error() string {
	text := strings.TrimSpace(fmt.Sprintf("the endpoint answered %d %s", r.status, http.StatusText(r.status)))
	switch {
	case r.status/100 == 3:
		return text + ", a redirect, which is never followed: set params.url to the final address"
	case r.status == http.StatusGone:
		return text + ", so it wants no more events: change params.url, or remove the listener"
	case r.status == http.StatusUnauthorized, r.status == http.StatusForbidden:
		return text + ": check params.secret, params.headers and the credentials in params.url"
	case r.status == http.StatusNotFound, r.status == http.StatusMethodNotAllowed:
		return text + ": check the path in params.url"
	case r.pause > 0:
		return text + ", and asks for a pause of " + r.pause.Round(time.Second).String()
	}
	return text
}

func (r *refusal) blamesData() bool {
	return r.status == http.StatusBadRequest || r.status == http.StatusRequestEntityTooLarge || r.status == http.StatusUnprocessableEntity
}

func (r *refusal) mayPass() bool {
	return r.status >= 500 || r.status == http.StatusTooManyRequests || r.status == http.StatusRequestTimeout
}
