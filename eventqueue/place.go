package eventqueue

import (
	"errors"
	"time"

	"github.com/sqlsync-io/sqlsync/event"
)

// Checkpoint is where capture can resume.
type Checkpoint struct {
	Position event.Position
	// State is the connector's at Position. It must not be changed.
	State []byte
}

// Place is a checkpoint between two blocks, and an account of the blocks before it.
type Place struct {
	Checkpoint
	Blocks, Events, Chain uint64
}

func (c commit) place() Place {
	return Place{Checkpoint{c.Mark.Reach, c.State}, c.Mark.Blocks, c.Mark.Events, c.Mark.Chain}
}

func (p Place) mark() mark { return mark{p.Blocks, p.Events, p.Position, p.Chain} }

// SameHistory reports whether the very same blocks lead to both places.
func (p Place) SameHistory(other Place) bool { return p.mark() == other.mark() }

// foundPlace is the last answer of PlaceAt, which is asked again and again while a listener holds.
type foundPlace struct {
	position event.Position
	place    *Place
}

// End returns the place at the head.
func (q *Queue) End() Place {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.head.place()
}

// Delivered returns the last place that every cursor has passed, and the queue can be read from.
// Without a cursor or subscribers, that is the first place.
func (q *Queue) Delivered() (Place, error) {
	q.mu.Lock()
	passed := q.passed()
	q.mu.Unlock()
	return q.PlaceAt(passed)
}

// Progress returns Record, Delivered and Revision so that they agree: the record knows of every
// copy and dead letter that delivery relies on, and of no later rewind.
func (q *Queue) Progress() (record Record, delivered Place, revision uint64, err error) {
	for {
		revision = q.Revision()
		delivered, err = q.Delivered()
		if record = q.Record(); err != nil || revision == q.Revision() {
			return record, delivered, revision, err
		}
	}
}

// PlaceAt returns the last place at or before the position, or if that is trimmed, the first.
func (q *Queue) PlaceAt(position event.Position) (Place, error) {
	r := &Reader{queue: q, after: position}
	defer r.Close()
	for {
		q.mu.Lock()
		head, oldest, found := q.head, q.start().Reach, q.found
		q.mu.Unlock()
		if r.after = max(r.after, oldest); r.after >= head.Mark.Reach {
			return head.place(), nil
		}
		if found.place != nil && found.position == r.after && found.place.Position >= oldest {
			return *found.place, nil
		}
		var e entry
		err := r.seek()
		if err == nil {
			e, err = r.entry(r.next.Blocks)
		}
		switch {
		case errors.Is(err, ErrTrimmed) && q.Oldest() > oldest: // meanwhile
		case err != nil:
			return Place{}, err
		case e.from.Position == e.before.Reach:
			place := commit{e.before, e.from.State}.place()
			q.mu.Lock()
			q.found = foundPlace{r.after, &place}
			q.mu.Unlock()
			return place, nil
		case e.from.Position >= oldest: // the block ends a transaction that began in earlier ones
			r.after = e.from.Position
		default:
			r.after = e.reach
		}
	}
}

// StartAt durably makes a queue that was never written to go on from a place of another.
func (q *Queue) StartAt(place Place) error {
	q.writeMu.Lock()
	defer q.writeMu.Unlock()
	if q.closed {
		return ErrClosed
	}
	if len(q.segments) > 0 || q.head.Mark != (mark{}) {
		return errors.New("only a new queue can be given its start")
	}
	head := commit{place.mark(), place.State}
	var trimmedAt time.Time
	if place.Position > 0 {
		trimmedAt = time.Now()
	}
	if err := saveFile(q.disk, manifestFile, manifest{Head: head, TrimmedAt: trimmedAt}); err != nil {
		return err
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	q.head, q.tail, q.trimmedAt = head, head.Mark, trimmedAt
	q.changed.Raise()
	return nil
}
