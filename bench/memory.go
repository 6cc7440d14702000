package main

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"net"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"github.com/sqlsync-io/sqlsync/internal/testdb"
)

var payloads = table{"payloads", []string{"id", "payload"}}

const (
	statusPoll = 500 * time.Millisecond
	// trimGrace is how long the data directory is given to shrink after the backlog is applied.
	trimGrace   = 30 * time.Second
	trimmedSize = 30 << 20
)

// memoryWorkloads run each job at its full size and at a tenth, to show whether memory grows with it.
func memoryWorkloads(engine testdb.Engine) []workload {
	with := func(name string, share float64, job func(t *trial, source, target *database) result) workload {
		return workload{"memory/" + string(engine) + "-" + name, func(t *trial) []result {
			t.scale *= share
			source, target := t.source(engine), t.target(engine)
			source.exec("CREATE TABLE payloads (id bigint PRIMARY KEY, payload varchar(1000) NOT NULL)")
			t.syncOnce(source, target)
			r := job(t, source, target)
			t.requireEqual("sqlsync", target.digest(payloads), source.digest(payloads))
			return []result{r}
		}}
	}
	return []workload{
		with("transaction-tenth", 0.1, hugeTransaction), with("transaction", 1, hugeTransaction),
		with("backlog-tenth", 0.1, backlogWhileTargetIsDown), with("backlog", 1, backlogWhileTargetIsDown),
	}
}

func hugeTransaction(t *trial, source, target *database) result {
	rows := t.scaled(5_000_000)
	tx, err := source.pool.BeginTx(t.ctx, nil)
	t.check(err)
	insertPayloads(rows, 100, func(statement string) {
		_, err := tx.Exec(statement)
		t.check(err)
	})
	t.check(tx.Commit())
	return result{sqlsync: t.syncOnce(source, target), note: fmt.Sprintf("%d rows in one transaction", rows)}
}

// backlogWhileTargetIsDown queues 3 GB, restarts sqlsync, and then times the delivery. Memory and
// CPU time cover both processes.
func backlogWhileTargetIsDown(t *trial, source, target *database) result {
	const width = 1000
	rows, addr := t.scaled(3_000_000), freeAddr(t)
	wait := func() { t.command(t.binary, "wait", "--addr", addr, "--timeout", patience.String()) }
	var peakDisk int64
	awaitQueued := func(p *process, events int) {
		t.await(fmt.Sprint(events, " queued events"), statusPoll, func() bool {
			p.requireRunning()
			queued, answered := queuedEvents(t, addr)
			peakDisk = max(peakDisk, allocatedSize(t.dataDir))
			return answered && queued >= events
		})
	}

	p := t.startSync(source, target, "--http", addr)
	awaitQueued(p, 0)
	wait()
	t.check(target.Stop())
	insertPayloads(rows, width, func(statement string) { source.exec(statement) })
	awaitQueued(p, rows)
	first := p.stop()

	p = t.startSync(source, target, "--http", addr)
	awaitQueued(p, 0)
	t.check(target.Start())
	target.connect(databaseName)
	delivery := timed(wait)
	deadline := time.Now().Add(trimGrace)
	t.await("the queue to shrink", statusPoll, func() bool {
		return allocatedSize(t.dataDir) < trimmedSize || time.Now().After(deadline)
	})
	diskAfter := allocatedSize(t.dataDir)
	second := p.stop()

	return result{
		sqlsync: cost{delivery, first.cpu + second.cpu, max(first.peakMemory, second.peakMemory)},
		note: fmt.Sprintf("%.2f GB queued; data directory %.0f MiB at its peak, %.0f MiB afterwards",
			float64(rows*width)/1e9, mebibytes(peakDisk), mebibytes(diskAfter)),
	}
}

// insertPayloads passes run statements of 1,000 rows. Random text keeps compression from shrinking them much.
func insertPayloads(rows, width int, run func(statement string)) {
	random, raw := rand.NewChaCha8([32]byte{}), make([]byte, width*3/4)
	for first := 0; first < rows; first += 1000 {
		statement := []byte("INSERT INTO payloads VALUES ")
		for id := first; id < min(first+1000, rows); id++ {
			_, _ = random.Read(raw) // never fails
			statement = fmt.Appendf(statement, "(%d, '", id)
			statement = append(base64.StdEncoding.AppendEncode(statement, raw), "'),"...)
		}
		run(string(statement[:len(statement)-1]))
	}
}

func queuedEvents(t *trial, addr string) (events int, answered bool) {
	output, err := exec.CommandContext(t.ctx, t.binary, "status", "--json", "--addr", addr).Output()
	if err != nil {
		return 0, false
	}
	var status struct {
		Groups []struct {
			Listeners []struct {
				QueuedEvents int `json:"queued_events"`
			}
		}
	}
	t.check(json.Unmarshal(output, &status))
	if len(status.Groups) == 0 || len(status.Groups[0].Listeners) == 0 {
		return 0, false
	}
	return status.Groups[0].Listeners[0].QueuedEvents, true
}

// allocatedSize counts disk blocks, because the queue's files are sparse. Files may vanish meanwhile.
func allocatedSize(dir string) (size int64) {
	_ = filepath.Walk(dir, func(_ string, info fs.FileInfo, err error) error {
		if err == nil {
			size += info.Sys().(*syscall.Stat_t).Blocks * 512
		}
		return nil
	})
	return size
}

func freeAddr(t *trial) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	t.check(err)
	defer listener.Close()
	return listener.Addr().String()
}
