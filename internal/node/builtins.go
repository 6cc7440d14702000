package node

import (
	"github.com/sqlsync-io/sqlsync/listener"
	"github.com/sqlsync-io/sqlsync/listener/exec"
	"github.com/sqlsync-io/sqlsync/listener/jsonl"
	"github.com/sqlsync-io/sqlsync/listener/kafka"
	"github.com/sqlsync-io/sqlsync/listener/nats"
	"github.com/sqlsync-io/sqlsync/listener/webhook"
)

func init() {
	listener.Register("jsonl", jsonl.New)
	listener.Register("webhook", webhook.New)
	listener.Register("exec", exec.New)
	listener.Register("nats", nats.New)
	listener.Register("kafka", kafka.New)
}
