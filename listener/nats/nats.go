// Package nats is the listener that publishes events to a NATS JetStream stream, in order, and
// with ids by which the server drops repeats.
package nats

import (
	"bytes"
	"context"
	"strconv"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/listener"
	"github.com/sqlsync-io/sqlsync/listener/internal/outlet"
)

const (
	// No more than this is sent before its acknowledgements are awaited.
	maxPending, maxPendingBytes = 2048, 2 << 20
	// headerRoom covers a message's headers, but for the ids in them.
	headerRoom = 128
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
	// wary is set once a chain has broken. From then on each message is acknowledged.
	wary bool
	last place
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

// Close implements io.Closer.
func (p *publisher) Close() error {
	p.server.close()
	return nil
}
