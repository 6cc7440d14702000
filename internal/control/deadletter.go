package control

import (
	"encoding/json"
	"time"
)

// DefaultShownEvents is how many events of a dead letter are shown without a limit.
const DefaultShownEvents = 100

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
