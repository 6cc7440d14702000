// Package nats is the listener that publishes events to a NATS JetStream stream, in order, and
// with ids by which the server drops repeats.
package nats

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/cespare/xxhash/v2"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/listener"
	"github.com/sqlsync-io/sqlsync/listener/internal/outlet"
)

const (
	// No more than this is sent before its acknowledgements are awaited.
	maxPending, maxPendingBytes = 2048, 2 << 20
	// headerRoom covers a message's headers, but for the ids in them.
	headerRoom = 128

	errCodeWrongLastID jetstream.ErrorCode = 10070
)

type publisher struct {
	outlet.Link
	server     *server
	router     outlet.Router
	partitions int
	timeout    time.Duration
	// sender sets this listener's message ids apart from those of others with the same stream.
	sender  string
	encoder event.JSONEncoder
	scratch []byte
	// window is how many messages are sent at once. It shrinks while others write the stream too.
	window int
	last   place
}

// place is where an event lies in the source's order, and in the stream.
type place struct {
	position event.Position
	order    uint32
	sequence uint64
}

// message is an event on its way to one subject.
type message struct {
	event       *event.Event
	subject, id string
	data        []byte
}

// New is the listener.Factory of the type nats.
func New(_ context.Context, p listener.Params) (listener.Listener, error) {
	given := params{Subject: outlet.DefaultRoute, Stream: defaultStream, CreateStream: true, Timeout: outlet.DefaultTimeout}
	if err := p.Decode(&given); err != nil {
		return nil, err
	}
	router := given.Subject.In(p.Database)
	s, err := newServer(given, router.Pattern(), p)
	if err != nil {
		return nil, err
	}
	return &publisher{
		Link: outlet.NewLink("NATS " + s.hosts), server: s, router: router, partitions: given.Partitions, timeout: given.Timeout,
		sender: p.Stream + "/" + p.Name + "/", encoder: event.JSONEncoder{Database: p.Database}, window: maxPending,
	}, nil
}

// Start implements listener.Starter.
func (p *publisher) Start(ctx context.Context) error { return p.ProcessEvents(ctx, event.Batch{}) }

// ProcessEvents returns nil once the stream has acknowledged every event.
func (p *publisher) ProcessEvents(ctx context.Context, batch event.Batch) error {
	err := p.server.connect(ctx)
	for events := batch.Events; err == nil && len(events) > 0; {
		var messages []message
		if messages, events, err = p.encode(events); err == nil {
			err = p.publish(ctx, messages)
		}
	}
	if err != nil {
		// The next connection also learns of a raised limit, or a deleted stream.
		p.server.close()
	}
	return p.Track(err)
}

// encode makes messages of the first events, and returns the rest.
func (p *publisher) encode(events []event.Event) (messages []message, rest []event.Event, err error) {
	for total := 0; len(events) > 0 && len(messages) < maxPending && total < maxPendingBytes; events = events[1:] {
		e := &events[0]
		p.scratch = e.AppendID(append(outlet.Reuse(p.scratch), p.sender...))
		m := message{event: e, subject: p.router.Name(e.Table.TableName), id: string(p.scratch)}
		p.scratch = p.encoder.Append(p.scratch[:0], e)
		m.data = bytes.Clone(p.scratch)
		total += len(m.data)
		if size, limit := len(m.data)+2*len(m.id)+headerRoom, int(p.server.conn.MaxPayload()); size > limit {
			return nil, nil, outlet.TooLarge(e, size, outlet.Size(limit), "raise the server's max_payload")
		}
		switch {
		case p.partitions == 0:
			messages = append(messages, m)
		case outlet.ConcernsAllRows(e):
			for partition := range p.partitions {
				each := m
				each.subject, each.id = m.subject+"."+strconv.Itoa(partition), m.id+"/"+strconv.Itoa(partition)
				messages = append(messages, each)
			}
		default:
			p.scratch = p.encoder.AppendKey(p.scratch[:0], e)
			m.subject += "." + strconv.Itoa(partitionOf(p.scratch, p.partitions))
			messages = append(messages, m)
		}
	}
	return messages, events, nil
}

// partitionOf must never change, or a row's events would pass each other after an upgrade.
func partitionOf(key []byte, partitions int) int { return int(xxhash.Sum64(key) % uint64(partitions)) }

func (p *publisher) publish(ctx context.Context, messages []message) error {
	for len(messages) > 0 {
		sent := min(len(messages), p.window)
		stored, err := p.publishChain(ctx, messages[:sent])
		if err != nil {
			return err
		}
		if stored == sent {
			p.window = min(2*p.window, maxPending)
		} else {
			p.window = max(stored, 1)
		}
		messages = messages[stored:]
	}
	return nil
}

// publishChain sends messages without waiting between them. Each but the first names the one before
// it, so that if the server loses or refuses one, it refuses the rest and none overtakes. Another
// publisher's message breaks the chain too, which is no error: then it returns how many got in.
func (p *publisher) publishChain(ctx context.Context, messages []message) (stored int, err error) {
	futures := make([]jetstream.PubAckFuture, len(messages))
	for i, m := range messages {
		header := nats.Header{jetstream.MsgIDHeader: {m.id}}
		if i > 0 {
			header[jetstream.ExpectedLastMsgIDHeader] = []string{messages[i-1].id}
		}
		if futures[i], err = p.server.stream.PublishMsgAsync(&nats.Msg{Subject: m.subject, Header: header, Data: m.data}); err != nil {
			return 0, p.server.explain(err)
		}
	}
	ctx, cancel := context.WithTimeoutCause(ctx, p.timeout, fmt.Errorf("no acknowledgement within %s", p.timeout))
	defer cancel()
	for i, future := range futures {
		select {
		case ack := <-future.Ok():
			if stored == i && p.settle(&messages[i], ack) {
				stored++
			}
		case err := <-future.Err():
			if refusal, ok := errors.AsType[*jetstream.APIError](err); !ok || refusal.ErrorCode != errCodeWrongLastID || i == 0 {
				return 0, explainRefusal(messages[i], err)
			}
		case <-p.server.lost:
			return 0, p.server.explain(errors.New("the connection was lost"))
		case <-ctx.Done():
			return 0, p.server.explain(context.Cause(ctx))
		}
	}
	return stored, nil
}

// settle reports whether a message is in its place. The server may have dropped it as a repeat just
// after it stored an older event again, as when a rewind reaches past the duplicate window. Old
// values would then have the last word, so the message gets another id and must be sent again.
func (p *publisher) settle(m *message, ack *jetstream.PubAck) bool {
	at := place{m.event.Transaction.Position, m.event.TotalOrder, ack.Sequence}
	follows := m.event.Op != event.OpRead && cmp.Or(cmp.Compare(at.position, p.last.position), cmp.Compare(at.order, p.last.order)) >= 0
	if ack.Duplicate && follows && at.sequence < p.last.sequence {
		m.id += "@" + strconv.FormatUint(p.last.sequence, 10)
		return false
	}
	p.last = at
	return true
}

func explainRefusal(m message, err error) error {
	switch {
	case errors.Is(err, jetstream.ErrNoStreamResponse):
		return fmt.Errorf("no stream takes the subject %s: create one, or change params.subject", m.subject)
	case errors.Is(err, jetstream.ErrStreamMessageExceedsMaximum):
		return listener.BadEvent(m.event, fmt.Errorf("event %s takes %s, more than the stream allows: raise its max_msg_size, or exclude the table's large column",
			m.event.ID(), outlet.Size(len(m.data))))
	}
	return fmt.Errorf("publishing to %s: %w", m.subject, err)
}

// Close implements io.Closer.
func (p *publisher) Close() error {
	p.server.close()
	return nil
}
