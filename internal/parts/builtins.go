package parts

import (
	"github.com/sqlsync-io/sqlsync/dbsync"
	"github.com/sqlsync-io/sqlsync/listener"
	"github.com/sqlsync-io/sqlsync/listener/exec"
	"github.com/sqlsync-io/sqlsync/listener/jsonl"
	"github.com/sqlsync-io/sqlsync/listener/kafka"
	"github.com/sqlsync-io/sqlsync/listener/nats"
	"github.com/sqlsync-io/sqlsync/listener/webhook"
	"github.com/sqlsync-io/sqlsync/source"
	"github.com/sqlsync-io/sqlsync/source/poll"
	"github.com/sqlsync-io/sqlsync/source/publish"
)

func init() {
	source.Register("poll", poll.New)
	source.Register("publish", publish.New)

	listener.Register("dbsync", dbsync.New)
	listener.Register("jsonl", jsonl.New)
	listener.Register("webhook", webhook.New)
	listener.Register("exec", exec.New)
	listener.Register("nats", nats.New)
	listener.Register("kafka", kafka.New)
}
