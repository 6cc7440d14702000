package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/sqlsync-io/sqlsync/crypto"
	"github.com/sqlsync-io/sqlsync/internal/testdb"
	"github.com/sqlsync-io/sqlsync/internal/testnode"
)

const rolePoll = 50 * time.Millisecond

// member is a node's config file, and its latest process.
type member struct {
	*process
	name, config, http string
}

// fleet is the nodes that run one group: a cluster, or a single node that is none.
type fleet struct {
	t       *trial
	members []*member
	// used adds up the CPU time of the processes that have ended, and has the peak memory of any one.
	used cost
}

// newFleet writes the nodes' config files. Each option is a key of the group, with its value.
func (t *trial) newFleet(nodes int, source, target *database, options ...string) *fleet {
	reserve := func() string {
		addr, reservation, err := testdb.ReservePorts()
		t.check(err)
		t.cleanups = append(t.cleanups, reservation.Close)
		return addr.String()
	}
	f, key, binds := &fleet{t: t}, crypto.GenerateKey().Reveal(), make([]string, nodes)
	for i := range binds {
		binds[i] = reserve()
	}
	for i, bind := range binds {
		m := &member{name: fmt.Sprintf("node-%d-of-%d", i+1, nodes), http: reserve()}
		m.config = filepath.Join(t.dataDir, m.name, "sqlsync.yaml")
		config := fmt.Sprintf("node: {name: %s, http: %q}\ngroups:\n  bench:\n    source: %q\n    listeners: {replica: {type: dbsync, params: {target: %q}}}\n    %s\n",
			m.name, m.http, source.url, target.url, strings.Join(options, "\n    "))
		if nodes > 1 {
			config += fmt.Sprintf("cluster: {bind: %q, peers: [\"%s\"], key: %q}\n", bind, strings.Join(binds, `", "`), key)
		}
		t.check(os.MkdirAll(filepath.Dir(m.config), 0o700))
		t.check(os.WriteFile(m.config, []byte(config), 0o600))
		f.members = append(f.members, m)
	}
	return f
}

func (f *fleet) start(members ...*member) {
	for _, m := range members {
		m.process = f.t.start("run", "-c", m.config)
	}
}

func (f *fleet) stop() {
	for _, m := range f.members {
		m.stop()
		f.collect(m)
	}
}

// collect waits for a member's process to end, in whatever way.
func (f *fleet) collect(m *member) {
	<-m.exited
	f.used.cpu += m.cost.cpu
	f.used.peakMemory = max(f.used.peakMemory, m.cost.peakMemory)
}

// wait returns once all that is committed is on the target.
func (f *fleet) wait() {
	f.t.command(f.t.binary, "wait", "--addr", f.members[0].http, "--timeout", patience.String())
}

// awaitActive returns the active node once its status meets a condition.
func (f *fleet) awaitActive(what string, condition func(testnode.Group) bool) (active *member, status testnode.Group) {
	f.t.await(what, rolePoll, func() bool {
		return slices.ContainsFunc(f.members, func(m *member) bool {
			active, status = m, m.status()
			return status.Active == m.name && condition(status)
		})
	})
	return active, status
}

func (f *fleet) awaitRedundancy() (*member, testnode.Group) {
	return f.awaitActive("a standby", func(g testnode.Group) bool { return g.Redundant || len(f.members) == 1 })
}

// status is zero while the node does not answer.
func (m *member) status() testnode.Group {
	m.requireRunning()
	response, err := (&http.Client{Timeout: time.Minute}).Get("http://" + m.http + "/v1/status")
	if err != nil {
		return testnode.Group{}
	}
	defer response.Body.Close()
	var status testnode.Status
	if json.NewDecoder(response.Body).Decode(&status) != nil || len(status.Groups) == 0 {
		return testnode.Group{}
	}
	return status.Groups[0]
}
