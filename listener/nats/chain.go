package nats

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/listener"
	"github.com/sqlsync-io/sqlsync/listener/internal/outlet"
)

// Messages are sent in chains, without waiting between them. Each but the first names the one before
// it, so that if the server loses or refuses one, it refuses the rest and none overtakes. Another
// publisher's message breaks a chain too, which is no error.

const errCodeWrongLastID jetstream.ErrorCode = 10070

func (p *publisher) publish(ctx context.Context, messages []message) error {
	if !p.wary && len(messages) > 2 && len(messages) <= maxPending && !messages[0].event.PossibleDuplicate {
		if stored, err := p.publishWhole(ctx, messages); stored || err != nil {
			return err
		}
		p.wary = true
		for i, m := range messages {
			m.event.PossibleDuplicate = true
			messages[i].data = p.encoder.Append(m.data[:0:0], m.event)
		}
	}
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

// publishWhole asks for acknowledgements only at the ends of a chain, and reports whether they prove
// that all of it was stored. If not, any part of it may have been.
func (p *publisher) publishWhole(ctx context.Context, messages []message) (stored bool, err error) {
	last := len(messages) - 1
	answers, err := p.exchange(ctx, messages, func(i int) bool { return i == 0 || i == last })
	if err != nil {
		return false, err
	}
	first, final := answers[0].ack, answers[1].ack
	stored = first != nil && final != nil && !first.Duplicate && !final.Duplicate && final.Sequence-first.Sequence == uint64(last)
	return stored && p.settle(&messages[last], final), nil
}

// publishChain returns how many of the messages got in.
func (p *publisher) publishChain(ctx context.Context, messages []message) (stored int, err error) {
	answers, err := p.exchange(ctx, messages, func(int) bool { return true })
	for i, a := range answers {
		if a.refusal == nil {
			if stored == i && p.settle(&messages[i], a.ack) {
				stored++
			}
		} else if i == 0 || !brokeChain(a.refusal) {
			return 0, explainRefusal(messages[i], a.refusal)
		}
	}
	return stored, err
}

func brokeChain(refusal error) bool {
	cause, ok := errors.AsType[*jetstream.APIError](refusal)
	return ok && cause.ErrorCode == errCodeWrongLastID
}

// answer is what the server says to a message.
type answer struct {
	ack     *jetstream.PubAck
	refusal error
}

// exchange sends a chain, and returns the answers to the messages that are to be acknowledged, as
// far as they came.
func (p *publisher) exchange(ctx context.Context, messages []message, acknowledged func(i int) bool) ([]answer, error) {
	var futures []jetstream.PubAckFuture
	for i, m := range messages {
		sent := &nats.Msg{Subject: m.subject, Header: nats.Header{jetstream.MsgIDHeader: {m.id}}, Data: m.data}
		if i > 0 {
			sent.Header[jetstream.ExpectedLastMsgIDHeader] = []string{messages[i-1].id}
		}
		var err error
		if acknowledged(i) {
			futures = append(futures, nil)
			futures[len(futures)-1], err = p.server.stream.PublishMsgAsync(sent)
		} else {
			err = p.server.conn.PublishMsg(sent)
		}
		if err != nil {
			return nil, p.server.explain(err)
		}
	}
	ctx, cancel := context.WithTimeoutCause(ctx, p.timeout, fmt.Errorf("no acknowledgement within %s", p.timeout))
	defer cancel()
	answers := make([]answer, 0, len(futures))
	for _, future := range futures {
		select {
		case ack := <-future.Ok():
			answers = append(answers, answer{ack: ack})
		case err := <-future.Err():
			answers = append(answers, answer{refusal: err})
		case <-p.server.lost:
			return answers, p.server.explain(errors.New("the connection was lost"))
		case <-ctx.Done():
			return answers, p.server.explain(context.Cause(ctx))
		}
	}
	return answers, nil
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
