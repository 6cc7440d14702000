package main

import (
	"database/sql"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/sqlsync-io/sqlsync/internal/testdb"
	"github.com/sqlsync-io/sqlsync/internal/testnode"
)

const (
	manyTables = 1000
	idleFor    = 10 * time.Second
	inquiries  = 20
	readyPoll  = 10 * time.Millisecond
)

// tableWorkloads run a group with very many tables, from each source to PostgreSQL.
func tableWorkloads(engines ...testdb.Engine) (all []workload) {
	for _, engine := range engines {
		all = append(all, workload{"tables/" + string(engine), func(t *trial) []result { return runManyTables(t, engine) }})
	}
	return all
}

func runManyTables(t *trial, engine testdb.Engine) []result {
	source, target, addr := t.anySource(engine), t.target(testdb.Postgres), freeAddr(t)
	tables := t.scaled(manyTables)
	forEach := func(statement string) {
		for i := range tables {
			source.exec(fmt.Sprintf(statement, i))
		}
	}
	forEach("CREATE TABLE t%d (id integer PRIMARY KEY, name varchar(40) NOT NULL, amount integer, note text)")
	forEach("INSERT INTO t%d VALUES (1, 'first', 1, NULL)")
	wait := func() { t.command(t.binary, "wait", "--addr", addr, "--timeout", patience.String()) }
	// start gives the times until capture runs, and until the target has all that is committed.
	start := func() (p *process, capturing, level time.Duration) {
		began := time.Now()
		p = t.startSync(source, target, "--http", addr)
		t.await("capture", readyPoll, func() bool {
			p.requireRunning()
			_, err := fetch("http://" + addr + "/readyz")
			return err == nil
		})
		capturing = time.Since(began)
		wait()
		return p, capturing, time.Since(began)
	}

	p, capturing, copied := start()
	first := result{variant: "first start", sqlsync: p.stop(), note: fmt.Sprintf("%d tables; all copied after %.2f s", tables, copied.Seconds())}
	first.sqlsync.elapsed = capturing

	p, capturing, level := start()
	forEach("INSERT INTO t%d VALUES (2, 'second', 2, NULL)")
	wait()
	requireCounted(t, addr, tables)
	get := func(path string) func() {
		return func() {
			_, err := fetch("http://" + addr + path)
			t.check(err)
		}
	}
	note := fmt.Sprintf("capturing after %.2f s; median and worst of status %s, /v1/status %s, /metrics %s, / %s; idle CPU %.1f%%", capturing.Seconds(),
		latency(func() { t.command(t.binary, "status", "--tables", "--addr", addr) }), latency(get("/v1/status")), latency(get("/metrics")), latency(get("/")),
		100*p.idleShare())
	again := result{variant: "restart", sqlsync: p.stop(), note: note}
	again.sqlsync.elapsed = level
	for i := range tables {
		t.requireEqual("sqlsync", target.value(fmt.Sprintf("SELECT string_agg(name, ' ' ORDER BY id) FROM t%d", i)), "first second")
	}
	return []result{first, again}
}

// anySource is source, also for SQLite.
func (t *trial) anySource(engine testdb.Engine) *database {
	if engine != testdb.SQLite {
		return t.source(engine)
	}
	dir, err := os.MkdirTemp(filepath.Dir(t.dataDir), "sqlite-")
	t.check(err)
	path := filepath.Join(dir, "source.db")
	pool, err := sql.Open("sqlite", path+"?_pragma=journal_mode(wal)&_pragma=busy_timeout(60000)")
	t.check(err)
	t.cleanups = append(t.cleanups, pool.Close)
	return &database{t: t, url: "sqlite:" + path, pool: pool}
}

// requireCounted makes sure that the status that is timed lists every table.
func requireCounted(t *trial, addr string, tables int) {
	body, err := fetch("http://" + addr + "/v1/status")
	t.check(err)
	var status testnode.Status
	t.check(json.Unmarshal(body, &status))
	if listed := len(status.Listener().Tables); listed != tables {
		t.check(fmt.Errorf("the status lists %d tables of %d", listed, tables))
	}
}

func fetch(url string) ([]byte, error) {
	response, err := http.Get(url)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s: %s", url, response.Status)
	}
	return io.ReadAll(response.Body)
}

func latency(ask func()) string {
	times := make([]time.Duration, inquiries)
	for i := range times {
		times[i] = timed(ask)
	}
	slices.Sort(times)
	return fmt.Sprintf("%.0f and %.0f ms", 1000*times[inquiries/2].Seconds(), 1000*times[inquiries-1].Seconds())
}

// idleShare is the share of one core that the process takes while it is left alone.
func (p *process) idleShare() float64 {
	const ticksPerSecond = 100
	ticks := func() float64 {
		stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", p.cmd.Process.Pid))
		p.t.check(err)
		fields := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')'):]))
		var user, system float64
		_, err = fmt.Sscan(fields[12]+" "+fields[13], &user, &system)
		p.t.check(err)
		return user + system
	}
	before := ticks()
	time.Sleep(idleFor)
	return (ticks() - before) / ticksPerSecond / idleFor.Seconds()
}
