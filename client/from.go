package client

import (
	"time"

	"github.com/sqlsync-io/sqlsync/client/wire"
	"github.com/sqlsync-io/sqlsync/event"
)

// From says where a subscription starts. The zero value is MostRecent(Now).
type From struct {
	text string
	// outright is set if what is known of the subscription's name does not count.
	outright bool
}

var (
	// Start is before the oldest event that the group has kept.
	Start = From{"start", true}
	// Now is after the newest.
	Now = From{"now", true}
)

// Since starts at the first transaction that committed at or after a time.
func Since(t time.Time) From { return From{t.UTC().Format(time.RFC3339Nano), true} }

// After starts after a bookmark.
func After(b event.Bookmark) From { return From{b.String(), true} }

// MostRecent starts where a subscription of the same name has come to, or if there was none, at first.
func MostRecent(first From) From { return From{text: first.text} }

// ParseFrom reads "start", "now", an RFC 3339 time or a bookmark. Its error is an ErrBadBookmark.
func ParseFrom(text string) (From, error) {
	if _, err := time.Parse(time.RFC3339, text); err == nil || text == Start.text || text == Now.text {
		return From{text, true}, nil
	}
	b, err := event.ParseBookmark(text)
	if err != nil {
		return From{}, badBookmark(err)
	}
	return After(b), nil
}

func badBookmark(cause error) error {
	return &wire.Error{Code: wire.BadBookmark, Message: cause.Error()}
}
