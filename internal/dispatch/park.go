package dispatch

import (
	"context"
	"errors"
	"fmt"

	"github.com/sqlsync-io/sqlsync/connection"
	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/listener"
)

// suspect is a span of transactions, of which the listener has refused one. Batches within it are
// halved until that one fails alone.
type suspect struct {
	from, through event.Position
	// tries counts how often it has failed alone.
	tries int
}

func (s suspect) alone() bool { return s.tries > 0 }

// badTransaction is a listener's refusal of data, with what is then known of its place.
type badTransaction struct {
	suspect
	cause error
}

func (e *badTransaction) Error() string {
	return fmt.Sprintf("transaction %d: %v", e.from, e.cause)
}

func (e *badTransaction) Unwrap() error { return e.cause }

// narrow learns from the failure of a batch with the given first and last transaction.
func (s *suspect) narrow(first, last event.Position, err error) error {
	data, bad := errors.AsType[*listener.DataError](err)
	switch {
	case !bad || first == 0 || connection.IsFatal(err):
		return err
	case first == last && s.from == first:
		*s = suspect{first, last, s.tries + 1}
	case first == last:
		*s = suspect{first, last, 1}
	case first <= data.Position && data.Position <= last:
		*s = suspect{from: data.Position, through: data.Position}
	default:
		*s = suspect{from: first, through: last}
	}
	return &badTransaction{*s, err}
}

// nextEnd returns where the next batch of these events must end, or zero.
func (s suspect) nextEnd(events []event.Event) event.Position {
	start, end := startOf(events, s.from), startOf(events, s.through+1)
	switch {
	case end == 0:
		return 0
	case start > 0:
		return events[start-1].Transaction.Position
	case end == 1:
		return events[0].Transaction.Position
	}
	return endWithin(events, end/2)
}

// park sets a bad transaction aside. Only once that is durable do later passes leave it out.
func (d *Dispatcher) park(ctx context.Context, bad *badTransaction) error {
	if err := d.Queue.Park(ctx, d.Name, bad.from, bad.cause.Error()); err != nil {
		return fmt.Errorf("%w; and it cannot be parked: %w", bad, err)
	}
	d.parked, d.failures = bad.from, 0
	d.Log.Warn("parked a transaction that the listener refuses; see sqlsync dead-letters", "id", uint64(bad.from), "error", bad.cause)
	return nil
}
