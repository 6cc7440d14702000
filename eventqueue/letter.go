package eventqueue

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sqlsync-io/sqlsync/event"
)

const (
	lettersFile = "letters"
	// MaxLetters is how many dead letters a listener may have.
	MaxLetters = 1000
	// maxCause is how many bytes of a cause are kept.
	maxCause = 1000
)

// Letter says that a listener has parked a transaction. The events lie in a parcel, which any
// queue that has their blocks can pack anew.
type Letter struct {
	Listener string `json:"listener"`
	// Position is the transaction's, and After lies just before it.
	After    event.Position `json:"after"`
	Position event.Position `json:"position"`
	// Cause is empty if it was lost with the node that parked the transaction.
	Cause        string `json:"cause,omitempty"`
	ParkedMillis int64  `json:"parked"`
}

// ID names the letter among those of its listener.
func (l Letter) ID() string { return fmt.Sprint(uint64(l.Position)) }

// ParkedAt is when the transaction was first parked.
func (l Letter) ParkedAt() time.Time { return time.UnixMilli(l.ParkedMillis) }

func (l Letter) compare(other Letter) int {
	return cmp.Or(cmp.Compare(l.Listener, other.Listener), cmp.Compare(l.Position, other.Position))
}

type savedLetters struct{ Letters []Letter }

// findLetter returns where a letter is among sorted ones, or would be.
func findLetter(letters []Letter, listener string, position event.Position) (place int, found bool) {
	return slices.BinarySearchFunc(letters, Letter{Listener: listener, Position: position}, Letter.compare)
}

func (q *Queue) lettersOf(listener string) []Letter {
	q.mu.Lock()
	defer q.mu.Unlock()
	first, _ := findLetter(q.record.Letters, listener, 0)
	end, _ := findLetter(q.record.Letters, listener, unlimited)
	return q.record.Letters[first:end]
}

// Letters returns a listener's dead letters, in commit order.
func (q *Queue) Letters(listener string) []Letter { return slices.Clone(q.lettersOf(listener)) }

// CountLetters returns how many dead letters a listener has.
func (q *Queue) CountLetters(listener string) int { return len(q.lettersOf(listener)) }

// Park durably keeps the whole transaction at a position as a dead letter, before the listener's
// cursor passes it. Parking it again changes the cause. Past the limits, the error is ErrLettersFull.
func (q *Queue) Park(ctx context.Context, listener string, position event.Position, cause string) error {
	if err := q.park(ctx, listener, position, cause); err != nil {
		return err
	}
	return q.secure(ctx)
}

func (q *Queue) park(ctx context.Context, listener string, position event.Position, cause string) (err error) {
	q.parcelMu.Lock()
	defer q.parcelMu.Unlock()
	letter := Letter{Listener: listener, Position: position, ParkedMillis: time.Now().UnixMilli()}
	letters := q.lettersOf(listener)
	if place, parked := findLetter(letters, listener, position); parked {
		letter = letters[place]
	} else if len(letters) >= MaxLetters {
		return fmt.Errorf("%w: the listener has %d: replay or discard some with sqlsync dead-letters", ErrLettersFull, len(letters))
	} else if letter.After, err = q.positionBefore(position); err != nil {
		return err
	} else if err := q.pack(ctx, letter, q.roomForParcels()); err != nil {
		return err
	}
	letter.Cause = strings.ToValidUTF8(cause[:min(len(cause), maxCause)], "\uFFFD")

	return q.edit(func(r *Record) {
		place, parked := findLetter(r.Letters, listener, position)
		end := place
		if parked {
			end++
		}
		r.Letters = slices.Concat(r.Letters[:place], []Letter{letter}, r.Letters[end:])
	})
}

// positionBefore returns the last position that the queue knows before a transaction.
func (q *Queue) positionBefore(position event.Position) (before event.Position, err error) {
	r, err := q.ReadAll(position - 1)
	if err != nil {
		return 0, err
	}
	defer r.Close()
	block, ok, err := r.Next()
	if !ok {
		return 0, cmp.Or(err, noTransaction(position))
	}
	events, err := new(event.Decoder).Decode(block, nil)
	before = block.After()
	for i := range events {
		switch at := events[i].Transaction.Position; {
		case at == position:
			return before, nil
		case at < position:
			before = at
		}
	}
	return 0, cmp.Or(err, noTransaction(position))
}

func noTransaction(position event.Position) error {
	return fmt.Errorf("the queue has no transaction at position %d", position)
}

// Discard durably forgets dead letters. Those that are gone already are no error.
func (q *Queue) Discard(ctx context.Context, listener string, positions ...event.Position) error {
	err := q.edit(func(r *Record) {
		r.dropLetters(func(l Letter) bool { return l.Listener == listener && slices.Contains(positions, l.Position) })
	})
	if err == nil {
		err = q.secure(ctx)
	}
	if err == nil {
		q.parcelMu.Lock()
		defer q.parcelMu.Unlock()
		_ = q.sweepParcels() // keepTidy tries again, and reports a failure
	}
	return err
}

func (r *Record) dropLetters(drop func(Letter) bool) {
	r.Letters = slices.DeleteFunc(slices.Clone(r.Letters), drop)
}

// ReadLetter returns the blocks of a listener's dead letter, or ErrNoLetter.
func (q *Queue) ReadLetter(listener string, position event.Position) (*LetterReader, error) {
	if _, parked := findLetter(q.lettersOf(listener), listener, position); !parked {
		return nil, ErrNoLetter
	}
	if _, packed := q.Parcel(position); !packed {
		if err := q.PackLetters(); err != nil {
			return nil, err
		}
		if _, packed = q.Parcel(position); !packed {
			return nil, errors.New("the transaction has yet to be read from the source again, after a takeover: try again later")
		}
	}
	return q.ReadParcel(position)
}
