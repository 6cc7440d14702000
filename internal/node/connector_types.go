package node

import (
	"github.com/sqlsync-io/sqlsync/source"
	"github.com/sqlsync-io/sqlsync/source/poll"
	"github.com/sqlsync-io/sqlsync/source/publish"
)

func init() {
	source.Register("poll", poll.New)
	source.Register("publish", publish.New)
}
