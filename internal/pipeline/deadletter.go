package pipeline

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/eventqueue"
	"github.com/sqlsync-io/sqlsync/internal/control"
	"github.com/sqlsync-io/sqlsync/listener"
)

const (
	// maxShownBytes keeps an answer within what members and commands accept.
	maxShownBytes = 2 << 20

	lostCause = "not known: it was lost with the node that parked the transaction; a replay finds it again"
)

func (p *pipeline) describeLetter(l eventqueue.Letter) control.DeadLetter {
	parcel, _ := p.queue.Parcel(l.Position)
	if l.Cause == "" {
		l.Cause = lostCause
	}
	return control.DeadLetter{ID: l.ID(), Cause: l.Cause, ParkedAt: l.ParkedAt().UTC(), CommittedAt: parcel.CommittedAt.UTC(), EventCount: parcel.Events, Bytes: parcel.Bytes}
}

func (p *pipeline) findLetter(c control.Command) (eventqueue.Letter, error) {
	letters := p.queue.Letters(c.Listener)
	i := slices.IndexFunc(letters, func(l eventqueue.Letter) bool { return l.ID() == c.Args.Get("id") })
	if i < 0 {
		return eventqueue.Letter{}, fmt.Errorf("listener %s/%s has no dead letter with that id: sqlsync dead-letters list shows them", p.name, c.Listener)
	}
	return letters[i], nil
}

// findAddressee returns a letter together with its listener, whose options decide what it holds.
func (p *pipeline) findAddressee(c control.Command) (eventqueue.Letter, *attachment, error) {
	letter, err := p.findLetter(c)
	a := p.attachment(c.Listener)
	if err == nil && a == nil {
		err = fmt.Errorf("listener %s/%s is not in the configuration: add it again, or discard its dead letters", p.name, c.Listener)
	}
	return letter, a, err
}

func (p *pipeline) listDeadLetters(c control.Command) control.DeadLetters {
	list := control.DeadLetters{DeadLetters: []control.DeadLetter{}}
	for _, letter := range p.queue.Letters(c.Listener) {
		list.DeadLetters = append(list.DeadLetters, p.describeLetter(letter))
	}
	return list
}

func countIn(c control.Command, name string, otherwise int) (int, error) {
	if !c.Args.Has(name) {
		return otherwise, nil
	}
	n, err := strconv.Atoi(c.Args.Get(name))
	if err != nil || n < 0 {
		return 0, fmt.Errorf("%s must be a number of events, such as %d", name, otherwise)
	}
	return n, nil
}

func (p *pipeline) showDeadLetter(ctx context.Context, c control.Command) (*control.ShownLetter, error) {
	letter, a, err := p.findAddressee(c)
	if err != nil {
		return nil, err
	}
	skip, err := countIn(c, "skip", 0)
	if err != nil {
		return nil, err
	}
	limit, err := countIn(c, "limit", control.DefaultShownEvents)
	if err != nil {
		return nil, err
	}
	shown, room := control.ShownLetter{Events: []json.RawMessage{}}, maxShownBytes
	encoder := event.JSONEncoder{Database: p.databaseName()}
	err = a.Parked(letter.Position, func(e *event.Event) bool {
		if skip > 0 {
			skip--
			return ctx.Err() == nil
		}
		if shown.More = len(shown.Events) == limit || room <= 0; !shown.More {
			text := showEvent(&encoder, e)
			shown.Events, room = append(shown.Events, text), room-len(text)
		}
		return !shown.More
	})
	if err != nil {
		return nil, err
	}
	shown.DeadLetter = p.describeLetter(letter)
	return &shown, ctx.Err()
}

// showEvent leaves out rows that are too large to show, and says so in the field omitted_bytes.
func showEvent(encoder *event.JSONEncoder, e *event.Event) json.RawMessage {
	size := len(e.Before) + len(e.After)
	if size <= maxShownBytes/2 {
		return encoder.Append(nil, e)
	}
	bare := *e
	bare.Before, bare.After = nil, nil
	text := encoder.Append(nil, &bare)
	return fmt.Appendf(text[:len(text)-1], `,"omitted_bytes":%d}`, size)
}

func (p *pipeline) replayDeadLetter(ctx context.Context, c control.Command) (*control.Replayed, error) {
	letter, a, err := p.findAddressee(c)
	if err != nil {
		return nil, err
	}
	switch err := a.Replay(ctx, letter.Position); {
	case listener.IsBadData(err):
		return &control.Replayed{ID: letter.ID(), Error: err.Error()}, nil
	case err != nil:
		return nil, fmt.Errorf("dead letter %s stays parked: %w", letter.ID(), err)
	}
	return &control.Replayed{ID: letter.ID()}, nil
}

func (p *pipeline) discardDeadLetters(ctx context.Context, c control.Command) (*control.Discarded, error) {
	letters := p.queue.Letters(c.Listener)
	if c.Args.Get("all") != "true" || c.Args.Has("id") {
		letter, err := p.findLetter(c)
		if err != nil {
			return nil, err
		}
		letters = []eventqueue.Letter{letter}
	}
	discarded, positions := control.Discarded{IDs: []string{}}, []event.Position{}
	for _, letter := range letters {
		discarded.IDs, positions = append(discarded.IDs, letter.ID()), append(positions, letter.Position)
	}
	if err := p.queue.Discard(ctx, c.Listener, positions...); err != nil {
		return nil, err
	}
	if len(letters) > 0 {
		p.Log.Warn("dead letters were discarded, so the listener never gets those changes", "listener", c.Listener, "ids", discarded.IDs)
	}
	return &discarded, nil
}
