package client

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"

	"github.com/sqlsync-io/sqlsync/client/wire"
	"github.com/sqlsync-io/sqlsync/connection"
)

const (
	// batchSize is about the most bytes that are sent at once.
	batchSize = 2 << 20
	// keptRejections bounds those that wait for Flush. Further ones go to the exception listener.
	keptRejections = 1000
)

// outbox is a Client's side of publishing. One request is on its way at a time, with whatever was
// queued while the last one was.
type outbox struct {
	store     PublishStore
	publisher string
	// sent is at or past every sequence number that the group can have. It is the runner's.
	sent uint64

	// Under the Client's lock.
	held       bool // by ReachedAlive
	rejections []error
	// doubted is set once a request went unanswered, and so may still arrive.
	doubted bool
}

// size is at least that of the write's line, unless the table's name needs escapes.
func (w Write) size() int {
	return len(`{"seq":18446744073709551615,"op":"upsert","table":"","row":}`) + len(w.Table) + len(w.Row)
}

// encode returns the oldest writes that make up a request, and its body.
func encode(writes []Write) ([]Write, []byte) {
	count, size := 0, 0
	for count < min(len(writes), wire.MaxWrites) && size < batchSize {
		size += writes[count].size()
		count++
	}
	body := make([]byte, 0, size+count)
	var table []byte
	for i, w := range writes[:count] {
		if i == 0 || w.Table != writes[i-1].Table {
			table, _ = json.Marshal(w.Table) // a string always has a JSON form
		}
		body = strconv.AppendUint(append(body, `{"seq":`...), w.Sequence, 10)
		body = append(append(body, `,"op":"`...), w.Op...)
		body = append(append(body, `","table":`...), table...)
		body = append(append(append(body, `,"row":`...), w.Row...), "}\n"...)
	}
	return writes[:count], body
}

// deliver sends the oldest writes. With no error, some have left the queue.
func (c *Client) deliver(s *session, writes []Write) error {
	writes, body := encode(writes)
	// A store that lost writes which the group has would use their numbers again.
	if err := c.store.Sync(); err != nil {
		return connection.Fatal(err)
	}
	last := writes[len(writes)-1].Sequence
	c.sent = max(c.sent, last)
	receipt, _, err := call[wire.Receipt](s.ctx, c, s.member, request{
		method: http.MethodPost, path: "events", query: url.Values{"publisher": {c.publisher}}, body: body, patience: wire.Patience,
	})
	refusal, _ := errors.AsType[*wire.Error](err)
	switch {
	case err == nil && receipt.Written+receipt.Repeated != len(writes):
		return fmt.Errorf("the answer of %s does not account for the writes: check that the URL is a node's", s.address)
	case err == nil:
		c.update(func() { err = c.store.Discard(last) })
		return connection.Fatal(err)
	case errors.Is(err, wire.Rejected):
		return connection.Fatal(c.reject(writes, refusal.Rejections))
	case isAny(err, ErrForbidden, ErrTooLarge, wire.BadRequest):
		return connection.Fatal(err)
	}
	c.update(func() { c.doubted = true })
	return err
}

// reject reports writes, and only then erases them.
func (c *Client) reject(writes []Write, rejections []wire.Rejection) (err error) {
	var sequences []uint64
	for _, r := range rejections {
		if r.Line >= 1 && r.Line <= len(writes) {
			failure := &WriteError{Write: writes[r.Line-1], Err: &wire.Error{Code: r.Code, Message: r.Message}}
			c.report(failure)
			sequences = append(sequences, failure.Write.Sequence)
		}
	}
	if sequences == nil {
		return errors.New("the node rejects the writes, and names none of them: use the client of the node's release")
	}
	c.update(func() { err = c.store.Erase(sequences...) })
	return err
}

func (c *Client) report(failure *WriteError) {
	if c.config.FailedWrites != nil {
		c.config.FailedWrites.FailedWrite(failure)
		return
	}
	c.mu.Lock()
	kept := len(c.rejections) < keptRejections
	if kept {
		c.rejections = append(c.rejections, failure)
	}
	c.mu.Unlock()
	if !kept {
		c.except(failure)
	}
}

// takeRejections is called with the Client's lock.
func (o *outbox) takeRejections() error {
	defer func() { o.rejections = nil }()
	return errors.Join(o.rejections...)
}

// retire frees the place of a publisher whose name ends with the process, if none of its writes
// can still arrive. A failure costs no more than that place, for a while.
func (c *Client) retire() {
	c.mu.Lock()
	_, volatile := c.store.(*MemoryPublishStore)
	s, spent := c.session, volatile && !c.doubted && c.store.Last() > 0 && len(c.store.Pending()) == 0
	c.mu.Unlock()
	if s != nil && spent {
		ctx, cancel := context.WithTimeout(s.ctx, farewellTime)
		defer cancel()
		_, _, _ = call[struct{}](ctx, c, s.member, request{method: http.MethodDelete, path: "publishers/" + c.publisher})
	}
}
