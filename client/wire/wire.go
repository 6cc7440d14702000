// Package wire holds the messages and limits of subscribing and publishing over HTTP, for both
// ends. docs/wire.md describes them.
package wire

import (
	"regexp"
	"time"

	"github.com/sqlsync-io/sqlsync/event"
)

const (
	// Version rises when a client of an earlier one could be misled.
	Version = 1

	// Heartbeat is the longest that a stream of events stays silent.
	Heartbeat = time.Second
	// Patience is the longest that a node waits for writes to be persisted before it answers.
	Patience = 2 * time.Second

	// MaxWriteSize is the most bytes in one line of a publish, and MaxRequestSize in all its lines.
	MaxWriteSize   = 1 << 20
	MaxRequestSize = 4 << 20
	// MaxWrites is the most lines in a publish.
	MaxWrites = 50_000

	// ActiveHeader gives the URL of the group's active node, and MembersHeader those of all members.
	ActiveHeader  = "Sqlsync-Active"
	MembersHeader = "Sqlsync-Members"

	// NameRule describes what ValidName accepts.
	NameRule = "use 1 to 64 letters, digits, and the signs _ . : -, starting with a letter or digit"
)

var name = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_.:-]{0,63}$`)

// ValidName reports whether text can name a publisher or a recovery point.
func ValidName(text string) bool { return name.MatchString(text) }

// Session answers a client's question whether the group can be served.
type Session struct {
	Version int `json:"version"`
	// Received is the highest sequence number that the group has taken from the publisher.
	Received uint64 `json:"received"`
}

// Receipt says that all of a publish is persisted.
type Receipt struct {
	// Written counts its writes that were new, and Repeated those that the group already had.
	Written  int `json:"written"`
	Repeated int `json:"repeated"`
}

// Place is a recovery point, or a line of progress in a stream of events.
type Place struct {
	Bookmark event.Bookmark `json:"bookmark"`
}
