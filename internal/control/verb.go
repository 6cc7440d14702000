package control

import (
	"slices"
	"time"
)

// Verb is what a Command does.
type Verb string

// The verbs.
const (
	// StartListener also revives a listener, and its source, if they were given up.
	StartListener Verb = "start"
	// StopListener lasts until StartListener. The listener's events keep queueing.
	StopListener Verb = "stop"
	// RemoveListener discards the cursor of a listener that is no longer in the configuration.
	RemoveListener Verb = "remove"
	// ResyncListener copies the listener's tables again: those that match an argument "tables", or all.
	ResyncListener Verb = "resync"
	// RewindListener moves the listener back to the argument "to", which ParseDestination reads.
	RewindListener Verb = "rewind"

	// ListDeadLetters has DeadLetters as its result.
	ListDeadLetters Verb = "list-dead-letters"
	// ShowDeadLetter takes "id", and "skip" and "limit", which count events. Its result is a ShownLetter.
	ShowDeadLetter Verb = "show-dead-letter"
	// ReplayDeadLetter takes "id". Its result is a Replayed.
	ReplayDeadLetter Verb = "replay-dead-letter"
	// DiscardDeadLetters takes "id", or all=true. Its result is a Discarded.
	DiscardDeadLetters Verb = "discard-dead-letters"

	// Handover makes a group's standby active. Its result is a Successor.
	Handover Verb = "handover"
	// Wait is one group's part in a wait for all. It passes only between members.
	Wait Verb = "wait"
)

const (
	groupPath    = " /v1/groups/{group}"
	listenerPath = groupPath + "/listeners/{name}"
	lettersPath  = listenerPath + "/dead-letters"
)

// Routes gives the verbs' HTTP methods and paths, in which {group} and {name} stand for group and listener.
var Routes = map[Verb]string{
	StartListener:      "POST" + listenerPath + "/start",
	StopListener:       "POST" + listenerPath + "/stop",
	RemoveListener:     "DELETE" + listenerPath,
	ResyncListener:     "POST" + listenerPath + "/resync",
	RewindListener:     "POST" + listenerPath + "/rewind",
	ListDeadLetters:    "GET" + lettersPath,
	ShowDeadLetter:     "GET" + lettersPath + "/show",
	ReplayDeadLetter:   "POST" + lettersPath + "/replay",
	DiscardDeadLetters: "POST" + lettersPath + "/discard",
	Handover:           "POST" + groupPath + "/handover",
}

// Timeout is how long a command may take. Even the shorter one outlasts a takeover.
func (v Verb) Timeout() time.Duration {
	if v == ShowDeadLetter || v == ReplayDeadLetter {
		return 10 * time.Minute
	}
	return 8 * time.Second
}

// Repeatable reports whether a command may be sent again when its answer is lost.
func (v Verb) Repeatable() bool {
	return !slices.Contains([]Verb{RemoveListener, ReplayDeadLetter, DiscardDeadLetters, Handover}, v)
}
