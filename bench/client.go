package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"github.com/sqlsync-io/sqlsync/client"
	"github.com/sqlsync-io/sqlsync/connection"
	"github.com/sqlsync-io/sqlsync/internal/testdb"
)

// The clients run in this process, so the CPU time and memory are the node's alone.
var clientWorkloads = []workload{
	{"client/subscribe", raceListener},
	{"client/publish", raceJetStream},
	{"client/crowd", crowd},
}

// clientNode is a node's folder, for a group that clients use.
type clientNode struct {
	t            *trial
	config, addr string
}

// newClientNode takes the keys of the group.
func (t *trial) newClientNode(name, group string) clientNode {
	addr, reservation, err := testdb.ReservePorts()
	t.check(err)
	t.cleanups = append(t.cleanups, reservation.Close)
	n := clientNode{t, filepath.Join(t.dataDir, name, "sqlsync.yaml"), addr.String()}
	t.check(os.MkdirAll(filepath.Dir(n.config), 0o700))
	t.check(os.WriteFile(n.config, fmt.Appendf(nil, "node: {http: %q}\ngroups:\n  bench: {%s}\n", n.addr, group), 0o600))
	return n
}

func (n clientNode) start() *process { return n.t.start("run", "-c", n.config) }

func (n clientNode) connect(config client.Config) *client.Client {
	config.URL, config.Group, config.Silence = "http://"+n.addr, "bench", patience
	config.Delay, config.Exceptions = connection.FixedDelay(5*time.Millisecond), client.ExceptionFunc(func(error) {})
	c, err := client.New(config)
	n.t.check(err)
	n.t.cleanups = append(n.t.cleanups, c.Close)
	n.t.check(c.Connect(n.t.ctx))
	return c
}

// count subscribes from the start, and returns a function that waits for so many events.
func (t *trial) count(c *client.Client, events int, before func(event int)) (wait func()) {
	received, done := 0, make(chan struct{})
	s, err := c.Subscribe(t.ctx, client.Subscribe{From: client.Start, Handler: func(context.Context, *client.Message) error {
		if before != nil {
			before(received)
		}
		if received++; received == events {
			close(done)
		}
		return nil
	}})
	t.check(err)
	return func() {
		select {
		case <-done:
		case <-s.Done():
			t.check(fmt.Errorf("a subscriber has received %d events of %d: %w", received, events, s.Err()))
		case <-t.ctx.Done():
			t.check(t.ctx.Err())
		}
	}
}

// raceListener times a subscriber and a listener inside the node that both do nothing, each from
// the start of its node to the end of one backlog on the source.
func raceListener(t *trial) []result {
	load := pgbenchLoad(t)
	inside := t.newClientNode("listener", fmt.Sprintf("source: %q, listeners: {l: {type: count, snapshot: never}}", load.source.url))
	counting := countingOutlet("listener", 1)(t, filepath.Dir(inside.config))
	listen := func() cost { return t.startProgram(counting.binary, "run", "-c", inside.config, "--once").wait() }
	listen()
	outside := t.newClientNode("subscriber", fmt.Sprintf(`source: %q, retention: 1h, subscribers: {tables: ["*"]}`, load.source.url))
	first := outside.start()
	t.check(outside.connect(client.Config{}).Close())
	t.command(t.binary, "wait", "--addr", outside.addr)
	first.stop()
	load.backlog()
	load.source.settle()

	syscall.Sync()
	peer := listen()
	if got := counting.received(); got != load.changes {
		t.check(fmt.Errorf("the listener received %d events of %d", got, load.changes))
	}
	syscall.Sync()
	var node *process
	elapsed := timed(func() {
		node = outside.start()
		t.count(outside.connect(client.Config{}), load.changes, nil)()
	})
	used := node.stop()
	used.elapsed = elapsed
	return []result{{sqlsync: used, peer: "listener", peerElapsed: peer.elapsed, note: fmt.Sprintf("the listener's node takes %.2f s of CPU", peer.cpu.Seconds())}}
}

// crowd has 200 subscribers read one backlog. A quarter of them each stop somewhere in it until
// the others have finished, and then go on from their different places.
func crowd(t *trial) []result {
	const subscribers = 200
	n, events := t.newClientNode("crowd", publishedOrders+", retention: 1h"), t.scaled(200_000)
	node := n.start()
	c := n.connect(client.Config{})
	t.publishOrders(c, events)
	elapsed := timed(func() {
		var brisk, stalling []func()
		resumed := make(chan struct{})
		resume := sync.OnceFunc(func() { close(resumed) })
		defer resume()
		for i := range subscribers {
			if i%4 != 0 {
				brisk = append(brisk, t.count(c, events, nil))
				continue
			}
			stalling = append(stalling, t.count(c, events, func(event int) {
				if event == i*events/subscribers {
					<-resumed
				}
			}))
		}
		for _, wait := range append(append(brisk, resume), stalling...) {
			wait()
		}
	})
	used := node.stop()
	used.elapsed = elapsed
	return []result{{sqlsync: used, note: fmt.Sprintf("%d subscribers each get %d events, %.1f million a second in all",
		subscribers, events, float64(subscribers*events)/elapsed.Seconds()/1e6)}}
}
