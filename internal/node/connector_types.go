package node

import (
	"github.com/sqlsync-io/sqlsync/source"
	"github.com/sqlsync-io/sqlsync/source/poll"
)

func init() {
	source.Register("poll", poll.New)
}
