package crash_test

import (
	"bufio"
	"os/exec"
	"regexp"
	"testing"
	"time"

	"github.com/sqlsync-io/sqlsync/internal/testdb"
)

// side is the source or the target. Only sqlsync reaches a server through the proxy.
type side struct {
	*testdb.Database
	role, url string
	proxy     *testdb.Proxy
}

func newSide(t *testing.T, role string, engine testdb.Engine) *side {
	if engine == testdb.SQLite {
		db := testdb.New(t, engine)
		return &side{Database: db, role: role, url: db.URL}
	}
	db := testdb.Start(t, engine, testdb.Options{}).NewDatabase(t)
	s := &side{Database: db, role: role, proxy: testdb.NewProxy(t, db.Server.Addr)}
	// The proxy must be able to read a COMMIT.
	if s.url = db.URLVia(s.proxy) + "?sslmode=disable"; engine.IsMySQL() {
		s.url = db.URLVia(s.proxy) + "?ssl-mode=disabled"
	}
	return s
}

// fault breaks something, and mends what sqlsync cannot get over by itself.
type fault struct {
	name   string
	strike func()
}

var commit = regexp.MustCompile(`(?i)\bcommit\b`)

func (s *scenario) outages(of *side) []fault {
	if of.Engine == testdb.SQLite {
		return []fault{{"another writer locks the " + of.role + ", and dies", func() { s.crashWriter(of) }}}
	}
	faults := []fault{
		{"the " + of.role + " restarts", func() { of.Server.Restart(s.T) }},
		{"the " + of.role + " crashes", func() {
			of.Server.Crash(s.T)
			of.Server.Start(s.T)
		}},
		{"the " + of.role + " is cut off", func() {
			of.proxy.Cut()
			s.poll("the cut to be noticed", func() bool { return s.process.Status(s.T).Trouble() != "" })
			of.proxy.Restore()
		}},
		{"connections to the " + of.role + " are left half-open", of.proxy.Freeze},
	}
	if of == s.target {
		faults = append(faults, fault{"answers to COMMIT are lost", func() {
			for range 3 {
				s.poll("a COMMIT", of.proxy.LoseAnswer(commit))
				s.process.Wait(s.T)
			}
		}})
	}
	return faults
}

// crashWriter is SQLite's outage: its client takes the lock, spills a transaction that would spoil
// the totals into the file or its log, and is killed.
func (s *scenario) crashWriter(of *side) {
	check := func(err error) {
		testdb.Must(s, err)
	}
	program, err := testdb.SQLite.Program("sqlite3")
	check(err)
	client := exec.Command(program, "-init", "/dev/null", "-batch", "-bail", of.Name)
	input, err := client.StdinPipe()
	check(err)
	output, err := client.StdoutPipe()
	check(err)
	check(client.Start())
	defer func() {
		_ = client.Process.Kill() // it has ended if it failed
		_ = client.Wait()
	}()
	_, err = input.Write([]byte(".timeout 90000\nPRAGMA cache_size = 1; BEGIN EXCLUSIVE;\n" +
		"UPDATE pgbench_accounts SET abalance = abalance + 1; SELECT 'locked';\n"))
	check(err)
	_, err = bufio.NewReader(output).ReadString('\n')
	check(err)
	s.pause(3 * time.Second)
}
