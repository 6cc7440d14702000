package main

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/sqlsync-io/sqlsync/client"
	"github.com/sqlsync-io/sqlsync/internal/testdb"
)

const publishedOrders = `subscribers: {tables: [orders]}, source: {type: publish, params: {tables: [{name: orders, key: [id], columns: [
    {name: id, type: int}, {name: customer_id, type: int}, {name: status, type: text}, {name: amount, type: decimal, size: 10, scale: 2},
    {name: note, type: text}, {name: updated_at, type: instant}]}]}}`

type order struct {
	ID         int       `json:"id"`
	CustomerID int       `json:"customer_id"`
	Status     string    `json:"status"`
	Amount     string    `json:"amount"`
	Note       string    `json:"note"`
	UpdatedAt  time.Time `json:"updated_at"`
}

var orderNote = strings.Repeat("0123456789abcdef", 4)

func newOrder(id int) order {
	return order{id, id * 7919 % 1_000_000, "new", "123.45", orderNote, time.Now().Truncate(time.Microsecond)}
}

func (t *trial) publishOrders(c *client.Client, count int) {
	for id := range count {
		_, err := c.Upsert(t.ctx, "orders", newOrder(id))
		t.check(err)
	}
	t.check(c.Flush(t.ctx))
}

// raceJetStream times one publisher of the same JSON rows until the last is acknowledged. sqlsync
// also checks their types, and syncs its disk before it acknowledges.
func raceJetStream(t *trial) (results []result) {
	count := t.scaled(1_000_000)
	peer := t.publishToJetStream(count)
	for _, store := range []string{"memory", "disk"} {
		n := t.newClientNode(store, publishedOrders+", retention: 1h")
		var config client.Config
		if store == "disk" {
			var err error
			config.Writes, err = client.OpenDiskPublishStore(filepath.Join(t.dataDir, "writes"), 0)
			t.check(err)
		}
		node := n.start()
		c := n.connect(config)
		syscall.Sync()
		elapsed := timed(func() { t.publishOrders(c, count) })
		used := node.stop()
		used.elapsed = elapsed
		results = append(results, result{variant: store, sqlsync: used, peer: "JetStream", peerElapsed: peer})

		node = n.start()
		t.count(n.connect(client.Config{}), count, nil)()
		node.stop()
	}
	return results
}

func (t *trial) publishToJetStream(count int) time.Duration {
	server, err := testdb.LaunchNATS()
	t.check(err)
	t.cleanups = append(t.cleanups, server.Close)
	defer server.Crash() // so that its background work does not slow the next contender
	conn, err := nats.Connect(server.URL)
	t.check(err)
	defer conn.Close()
	js, err := jetstream.New(conn)
	t.check(err)
	stream, err := js.CreateStream(t.ctx, jetstream.StreamConfig{Name: "ORDERS", Subjects: []string{"orders"}, Storage: jetstream.FileStorage})
	t.check(err)
	syscall.Sync()
	elapsed := timed(func() {
		for id := range count {
			row, err := json.Marshal(newOrder(id))
			t.check(err)
			_, err = js.PublishAsync("orders", row, jetstream.WithStallWait(patience))
			t.check(err)
		}
		select {
		case <-js.PublishAsyncComplete():
		case <-t.ctx.Done():
		}
	})
	info, err := stream.Info(t.ctx)
	if t.check(err); info.State.Msgs != uint64(count) {
		t.check(fmt.Errorf("JetStream has %d messages of %d", info.State.Msgs, count))
	}
	return elapsed
}
