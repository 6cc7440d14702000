package cursor

import "github.com/sqlsync-io/sqlsync/event"

// IsOffset reports whether a position is of the scheme Offsets. No count of transactions is so high.
func IsOffset(p event.Position) bool { return p>>offsetBits != 0 }
