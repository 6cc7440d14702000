package main

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/sqlsync-io/sqlsync/internal/testdb"
)

// eventMark occurs once in each event's JSON.
const eventMark = `"possible_duplicate":`

func countingOutlet(name string, listeners int) newOutlet {
	return func(t *trial, dir string) outlet {
		binary := filepath.Join(t.dataDir, "counting")
		t.command("go", "build", "-o", binary, "./bench/counting")
		return outlet{name, binary, listeners, "type: count", func() int { return t.sumOfLines(filepath.Join(dir, "counts")) }}
	}
}

func (t *trial) sumOfLines(path string) (sum int) {
	text, err := os.ReadFile(path)
	t.check(err)
	for line := range strings.FieldsSeq(string(text)) {
		n, err := strconv.Atoi(line)
		t.check(err)
		sum += n
	}
	return sum
}

func jsonlOutlet(t *trial, dir string) outlet {
	return outlet{"jsonl", t.binary, 1, "type: jsonl, params: {path: events.jsonl}", func() (events int) {
		file, err := os.Open(filepath.Join(dir, "events.jsonl"))
		t.check(err)
		defer file.Close()
		lines := bufio.NewScanner(file)
		for lines.Scan() {
			events++
		}
		t.check(lines.Err())
		return events
	}}
}

// webhookOutlet's endpoint reads each body, and parses none.
func webhookOutlet(t *trial, _ string) outlet {
	var events atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body := make([]byte, r.ContentLength)
		if _, err := io.ReadFull(r.Body, body); err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
		}
		events.Add(int64(bytes.Count(body, []byte(eventMark))))
	}))
	t.cleanups = append(t.cleanups, func() error { server.Close(); return nil })
	definition := fmt.Sprintf("type: webhook, params: {url: %q, secret: whsec_YmVuY2g=}", server.URL)
	return outlet{"webhook", t.binary, 1, definition, func() int { return int(events.Load()) }}
}

// execOutlet's child reads each line, and parses none.
func execOutlet(t *trial, dir string) outlet {
	const child = `import sys
for line in sys.stdin.buffer:
    with open("counts", "a") as counts:
        print(line.count(b'` + eventMark + `'), file=counts)
    print("ok", flush=True)
`
	t.check(os.WriteFile(filepath.Join(dir, "child.py"), []byte(child), 0o600))
	return outlet{"exec", t.binary, 1, "type: exec, params: {command: [python3, child.py]}", func() int { return t.sumOfLines(filepath.Join(dir, "counts")) }}
}

func natsOutlet(t *trial, _ string) outlet {
	server, err := testdb.LaunchNATS()
	t.check(err)
	t.cleanups = append(t.cleanups, server.Close)
	return outlet{"nats", t.binary, 1, fmt.Sprintf("type: nats, params: {url: %q}", server.URL), func() int {
		defer server.Crash() // so that its background work does not slow the next contender
		conn, err := nats.Connect(server.URL)
		t.check(err)
		defer conn.Close()
		js, err := jetstream.New(conn)
		t.check(err)
		stream, err := js.Stream(t.ctx, "SQLSYNC")
		t.check(err)
		return int(stream.CachedInfo().State.Msgs)
	}}
}

// kafkaOutlet has franz-go's broker in memory, so it shows only what sqlsync's side costs.
func kafkaOutlet(t *trial, _ string) outlet {
	const topic = "changes"
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(4, topic))
	t.check(err)
	t.cleanups = append(t.cleanups, func() error { cluster.Close(); return nil })
	definition := fmt.Sprintf("type: kafka, params: {brokers: [%q], topic: %s}", cluster.ListenAddrs()[0], topic)
	return outlet{"kafka", t.binary, 1, definition, func() (events int) {
		for _, partition := range cluster.PartitionInfos(topic) {
			events += int(partition.HighWatermark)
		}
		return events
	}}
}
