package client

import (
	"errors"
	"fmt"
	"slices"

	"github.com/sqlsync-io/sqlsync/client/wire"
)

// Test for these with errors.Is. The first are reasons that a node gives, in a *wire.Error.
var (
	// ErrUnauthorized is a token that is missing or wrong.
	ErrUnauthorized error = wire.Unauthorized
	// ErrNoGroup is a group that the cluster does not have.
	ErrNoGroup error = wire.NotFound
	// ErrForbidden is a group that takes no subscribers, or no writes.
	ErrForbidden error = wire.Forbidden
	// ErrTrimmed is a place after which the group no longer has all events.
	ErrTrimmed error = wire.Trimmed
	// ErrBadBookmark is a bookmark that is malformed, or is not one of this group.
	ErrBadBookmark error = wire.BadBookmark
	// ErrBadFilter is a table that is not shown, or a row filter that does not fit.
	ErrBadFilter error = wire.BadFilter
	// ErrTooLarge is a write of more than wire.MaxWriteSize bytes.
	ErrTooLarge error = wire.TooLarge
	// ErrIllTyped is a row that does not fit its table.
	ErrIllTyped error = wire.IllTyped
	// ErrUnknownTable is a write to a table that the group does not take.
	ErrUnknownTable error = wire.UnknownTable

	ErrStoreFull    = errors.New("the store is full")
	ErrStoreDamaged = errors.New("the store is damaged")
	ErrStoreBehind  = errors.New("the group has writes of this publisher that its store never made, so new ones would pass for repeats: " +
		"the store was copied or restored; give this process a new one")
	ErrUnsent     = errors.New("writes were not acknowledged")
	ErrClosed     = errors.New("the client is closed")
	ErrInCallback = errors.New("the connection is waiting for this callback, so it cannot wait for the connection: call from another goroutine")

	errNotConnected = errors.New("the client is not connected")
)

// WriteError is a write that the group has rejected. It is not sent again.
type WriteError struct {
	Write Write
	Err   error
}

func (e *WriteError) Error() string {
	return fmt.Sprintf("write %d was rejected: %v", e.Write.Sequence, e.Err)
}

func (e *WriteError) Unwrap() error { return e.Err }

// HandlerError is a handler's failure or panic.
type HandlerError struct {
	Message *Message
	Err     error
}

func (e *HandlerError) Error() string {
	return fmt.Sprintf("the handler failed on event %s: %v", e.Message.Bookmark, e.Err)
}

func (e *HandlerError) Unwrap() error { return e.Err }

// isAny reports whether err is one of the targets.
func isAny(err error, targets ...error) bool {
	return slices.ContainsFunc(targets, func(target error) bool { return errors.Is(err, target) })
}
