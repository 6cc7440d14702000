package node

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/sqlsync-io/sqlsync/internal/config"
	"github.com/sqlsync-io/sqlsync/internal/control"
	"github.com/sqlsync-io/sqlsync/internal/dispatch"
	"github.com/sqlsync-io/sqlsync/internal/status"
	"github.com/sqlsync-io/sqlsync/internal/teardown"
	"github.com/sqlsync-io/sqlsync/internal/testdb"
)

func TestAMemberWithoutDataAnswersForTheCluster(t *testing.T) {
	s := newSite(t, "a", "b", "client")
	client := s.start(s.member("client", "host_data: false", ""))
	a, b := s.start(s.member("a", "", s.groups)), s.start(s.member("b", "", s.groups))
	client.insert(0)
	before := client.await("a standby", redundant)
	testdb.Eventually(t, "all to be ready, and to show their roles", func() error {
		roles := map[string]string{}
		for _, m := range client.Members().Members {
			roles[m.Name] = m.Roles["shop"]
		}
		if len(roles) != 3 || roles[before.Active] != "active" || roles[before.Standby] != "standby" || !a.Ready() || !b.Ready() || !client.Ready() {
			return fmt.Errorf("the roles are %v", roles)
		}
		return nil
	})

	testdb.Must(t, client.do(control.StopListener, "replica"))
	client.insert(1)
	result, err := client.Execute(s.patiently(), control.Command{Verb: control.Handover, Group: "shop"})
	successor := before.Standby
	if err != nil || string(result) != `{"active":"`+successor+`"}` {
		t.Fatalf("the handover went to %s and not to %q: %v", result, successor, err)
	}
	client.insert(2)
	client.await("the listener to stay stopped", func(g status.Group) bool {
		return g.Active == successor && g.Epoch > before.Epoch && g.Listeners[0].State == dispatch.Stopped
	})
	testdb.Must(t, client.do(control.StartListener, "replica"))
	client.insert(0)
	refused(t, client.do(control.RemoveListener, "replica"), "is in the configuration")
}

func TestASingleNodeJoinsAndLeavesAClusterWithoutANewCopy(t *testing.T) {
	s := newSite(t, "a", "b")
	a := s.start(s.alone("a"))
	a.insert(0)
	stream := a.LocalStatus().Groups[0].Stream
	a.stop()
	uncopied := func(n running) {
		t.Helper()
		n.insert(0)
		if g := n.Status(t.Context()).Groups[0]; g.Stream != stream || g.Listeners[0].Copy.Tables > 0 {
			t.Fatalf("stream %s did not go on: %+v", stream, g)
		}
	}

	a = s.start(s.member("a", "", s.groups))
	uncopied(a)
	refused(t, a.do(control.Handover, ""), "no other member can host")
	a.awaitProblem("there is no standby")
	b := s.start(s.member("b", "", s.groups))
	b.await("a standby", redundant)
	a.stop()
	uncopied(b)
	b.stop()

	refused(t, s.run(s.alone("a"), config.Follow), "not of the one that was last active")
	b = s.start(s.alone("b"))
	uncopied(b)
	if leases := s.source.Value(t, "SELECT count(*) FROM sqlite_schema WHERE name = 'sqlsync_leases'"); leases != "0" {
		t.Error("the lease is still there")
	}
}

func TestAStandbysDirectoryIsNoSingleNode(t *testing.T) {
	s := newSite(t, "a", "b")
	nodes := map[string]running{"a": s.start(s.member("a", "", s.groups)), "b": s.start(s.member("b", "", s.groups))}
	g := nodes["a"].await("a standby", redundant)
	nodes[g.Standby].stop()
	refused(t, s.run(s.alone(g.Standby), config.Follow), "not of the one that was last active")
	nodes[g.Active].insert(0)
}

func TestMistakesStopAMemberAtItsStart(t *testing.T) {
	s := newSite(t, "a")
	for want, err := range map[string]error{
		`unknown key "tagret"`:        s.run(s.member("a", "", strings.Replace(s.groups, "target:", "tagret:", 1)), config.Follow),
		"--once is for a single node": s.run(s.member("a", "", s.groups), config.Once),
		"itmes":                       s.run(s.member("a", "", strings.Replace(s.groups, "params:", "tables: [itmes], params:", 1)), config.Follow),
	} {
		if refused(t, err, want); !errors.As(err, new(*config.Error)) {
			t.Errorf("%v is no mistake in the configuration", err)
		}
	}
	if left := s.source.Rows(t, "SELECT name FROM sqlite_schema WHERE name LIKE 'sqlsync%'"); len(left) > 0 {
		t.Errorf("left on the source: %v", left)
	}
}

func TestStatusSaysWhyAGroupDoesNotRun(t *testing.T) {
	s := newSite(t, "a", "b")
	groups := s.groups + "    server_group: SG1\n"
	a := s.start(s.member("a", "", groups))
	a.awaitProblem(`no eligible member is up, so nothing is captured or delivered: start a node that has host_data: true and "SG1"`)
	brief, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	refused(t, a.Wait(brief), "no eligible member")

	s.start(s.member("b", "server_groups: [SG1]", groups+"    arbiter: sqlite:no/such/folder.db\n"))
	a.awaitProblem("on node b: this node cannot take over while it cannot read the lease")
	all := a.Members()
	if all.Members[0].ConfigMismatch || !all.Members[1].ConfigMismatch || !strings.Contains(strings.Join(all.Problems, ""), "the configs of nodes a and b differ") {
		t.Errorf("the members are %+v", all)
	}
}

func TestTeardownWaitsForTheLeaseAndRemovesIt(t *testing.T) {
	s := newSite(t, "a", "b")
	a := s.start(s.member("a", "", s.groups))
	a.insert(0)
	tearDown := func(name string) error {
		cfg := s.member(name, "", s.groups)
		local, err := teardown.Open(cfg.Node.DataDir, s.log(name))
		testdb.Must(t, err)
		removal, err := local.Plan(t.Context(), cfg.Groups[0], cfg.Cluster.Name, "")
		if err == nil {
			_, err = removal.Remove(t.Context())
		}
		return errors.Join(err, local.Close())
	}
	refused(t, tearDown("b"), "node a holds the lease")
	a.insert(0)
	a.stop()

	// Node b has no data directory, and learns the stream from the lease.
	testdb.Must(t, tearDown("b"))
	if left := s.source.Rows(t, "SELECT name FROM sqlite_schema WHERE name LIKE 'sqlsync%'"); len(left) > 0 {
		t.Errorf("left on the source: %v", left)
	}
	testdb.Must(t, tearDown("a"))
}

func TestAGroupWithoutAnActiveNodeIsFailingAndShowsLag(t *testing.T) {
	s := newSite(t, "a", "b")
	host, onlooker := s.start(s.member("a", "", s.groups)), s.start(s.member("b", "host_data: false", s.groups))
	onlooker.await("a group that lacks only a standby", func(g status.Group) bool {
		return g.Health == status.Warning && len(g.Alarms) == 1 && g.Alarms[0].Name == status.NotRedundant && g.Listeners[0].Health == status.OK
	})
	host.stop()
	first := onlooker.await("no active node", func(g status.Group) bool { return g.Unmeasured })
	later := onlooker.Status(t.Context())
	was, l := first.Listeners[0], later.Groups[0].Listeners[0]
	if later.Health != status.Failing || later.Groups[0].Alarms[0].Name != status.NoActiveNode || l.Health != status.Failing || was.LagSeconds <= 0 || l.LagSeconds <= was.LagSeconds {
		t.Errorf("got %+v, and then %+v", first, later)
	}
}
