package node

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/eventqueue"
	"github.com/sqlsync-io/sqlsync/listener"
)

// The verbs for dead letters. All but the first take the argument id, and the last may take
// all=true in its place. Showing also takes skip and limit, which count events.
const (
	ListDeadLetters    Verb = "list-dead-letters"
	ShowDeadLetter     Verb = "show-dead-letter"
	ReplayDeadLetter   Verb = "replay-dead-letter"
	DiscardDeadLetters Verb = "discard-dead-letters"
)

const (
	// DefaultShownEvents is how many events of a dead letter are shown without a limit.
	DefaultShownEvents = 100
	// maxShownBytes keeps an answer within what members and commands accept.
	maxShownBytes = 2 << 20

	lostCause = "not known: it was lost with the node that parked the transaction; a replay finds it again"
)

func init() {
	const path = " /v1/groups/{group}/listeners/{name}/dead-letters"
	define(ListDeadLetters, operation{route: "GET" + path, do: listDeadLetters})
	define(ShowDeadLetter, operation{route: "GET" + path + "/show", slow: true, do: showDeadLetter})
	define(ReplayDeadLetter, operation{route: "POST" + path + "/replay", once: true, slow: true, do: replayDeadLetter})
	define(DiscardDeadLetters, operation{route: "POST" + path + "/discard", once: true, do: discardDeadLetters})
}

// DeadLetter describes a parked transaction.
type DeadLetter struct {
	// ID is the transaction's id, as in its events.
	ID       string    `json:"id"`
	Cause    string    `json:"cause"`
	ParkedAt time.Time `json:"parked_at"`
	// These are of the whole transaction, and zero while it is being read again after a takeover.
	CommittedAt time.Time `json:"committed_at,omitzero"`
	EventCount  uint64    `json:"event_count"`
	Bytes       int64     `json:"bytes"`
}

// DeadLetters is a listener's parked transactions, in commit order.
type DeadLetters struct {
	DeadLetters []DeadLetter `json:"dead_letters"`
}

// ShownLetter is a dead letter with some of its events, as its listener would get them.
type ShownLetter struct {
	DeadLetter
	Events []json.RawMessage `json:"events"`
	// More is set if further events follow.
	More bool `json:"more"`
}

// Replayed is the outcome of a replay.
type Replayed struct {
	ID string `json:"id"`
	// Error is set if the listener has refused the data again, so that the letter stays.
	Error string `json:"error,omitempty"`
}

// Discarded names the dead letters that a command has discarded.
type Discarded struct {
	IDs []string `json:"discarded"`
}

func (p *pipeline) describeLetter(l eventqueue.Letter) DeadLetter {
	parcel, _ := p.queue.Parcel(l.Position)
	if l.Cause == "" {
		l.Cause = lostCause
	}
	return DeadLetter{l.ID(), l.Cause, l.ParkedAt().UTC(), parcel.CommittedAt.UTC(), parcel.Events, parcel.Bytes}
}

func (p *pipeline) findLetter(c Command) (eventqueue.Letter, error) {
	letters := p.queue.Letters(c.Listener)
	i := slices.IndexFunc(letters, func(l eventqueue.Letter) bool { return l.ID() == c.Args.Get("id") })
	if i < 0 {
		return eventqueue.Letter{}, fmt.Errorf("listener %s/%s has no dead letter with that id: sqlsync dead-letters list shows them", p.Name, c.Listener)
	}
	return letters[i], nil
}

// findAddressee returns a letter together with its listener, whose options decide what it holds.
func (p *pipeline) findAddressee(c Command) (eventqueue.Letter, *attachment, error) {
	letter, err := p.findLetter(c)
	a := p.attachment(c.Listener)
	if err == nil && a == nil {
		err = fmt.Errorf("listener %s/%s is not in the configuration: add it again, or discard its dead letters", p.Name, c.Listener)
	}
	return letter, a, err
}

func listDeadLetters(_ context.Context, s *service, c Command) (any, error) {
	p, list := s.pipeline(), DeadLetters{[]DeadLetter{}}
	for _, letter := range p.queue.Letters(c.Listener) {
		list.DeadLetters = append(list.DeadLetters, p.describeLetter(letter))
	}
	return list, nil
}

func (c Command) count(name string, otherwise int) (int, error) {
	if !c.Args.Has(name) {
		return otherwise, nil
	}
	n, err := strconv.Atoi(c.Args.Get(name))
	if err != nil || n < 0 {
		return 0, fmt.Errorf("%s must be a number of events, such as %d", name, otherwise)
	}
	return n, nil
}

func showDeadLetter(ctx context.Context, s *service, c Command) (any, error) {
	p := s.pipeline()
	letter, a, err := p.findAddressee(c)
	if err != nil {
		return nil, err
	}
	skip, err := c.count("skip", 0)
	if err != nil {
		return nil, err
	}
	limit, err := c.count("limit", DefaultShownEvents)
	if err != nil {
		return nil, err
	}
	shown, room := ShownLetter{Events: []json.RawMessage{}}, maxShownBytes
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
	return shown, ctx.Err()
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

func replayDeadLetter(ctx context.Context, s *service, c Command) (any, error) {
	p := s.pipeline()
	letter, a, err := p.findAddressee(c)
	if err != nil {
		return nil, err
	}
	switch err := a.Replay(ctx, letter.Position); {
	case listener.IsBadData(err):
		return Replayed{letter.ID(), err.Error()}, nil
	case err != nil:
		return nil, fmt.Errorf("dead letter %s stays parked: %w", letter.ID(), err)
	}
	return Replayed{ID: letter.ID()}, nil
}

func discardDeadLetters(ctx context.Context, s *service, c Command) (any, error) {
	p := s.pipeline()
	letters := p.queue.Letters(c.Listener)
	if c.Args.Get("all") != "true" || c.Args.Has("id") {
		letter, err := p.findLetter(c)
		if err != nil {
			return nil, err
		}
		letters = []eventqueue.Letter{letter}
	}
	discarded, positions := Discarded{[]string{}}, []event.Position{}
	for _, letter := range letters {
		discarded.IDs, positions = append(discarded.IDs, letter.ID()), append(positions, letter.Position)
	}
	if err := p.queue.Discard(ctx, c.Listener, positions...); err != nil {
		return nil, err
	}
	if len(letters) > 0 {
		p.log.Warn("dead letters were discarded, so the listener never gets those changes", "listener", c.Listener, "ids", discarded.IDs)
	}
	return discarded, nil
}
