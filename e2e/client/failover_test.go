package client_test

import (
	"fmt"
	"math/rand/v2"
	"net/netip"
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/sqlsync-io/sqlsync/internal/testdb"
	"github.com/sqlsync-io/sqlsync/internal/testnode"
)

const memberConfig = `
node: {name: %s, http: "%s"}
cluster: {bind: "%s", peers: ["%s", "%s"], key: %q}
groups:
  shop:
    source:
      type: publish
      params:
        tables:
          - {name: orders, key: [publisher, n], columns: [{name: publisher, type: text}, {name: n, type: int}]}
    arbiter: %q
    retention: 1h
    subscribers: {tables: [orders]}
    listeners:
      replica: {type: dbsync, params: {target: %q}}
`

type member struct {
	*testnode.Process
	home       *testnode.Node
	http, bind netip.AddrPort
}

// pair is a cluster of two.
type pair struct {
	t       *testing.T
	members map[string]*member
	target  *testdb.Database
}

func startPair(t *testing.T) *pair {
	p := &pair{t: t, members: map[string]*member{}, target: testdb.New(t, testdb.Postgres)}
	for _, name := range []string{"a", "b"} {
		p.members[name] = &member{home: testnode.New(t), http: testdb.Ports(t), bind: testdb.Ports(t)}
	}
	key, arbiter := testnode.NewKey(t), testdb.New(t, testdb.Postgres)
	for name, m := range p.members {
		config := fmt.Sprintf(memberConfig, name, m.http, m.bind, p.members["a"].bind, p.members["b"].bind, key, arbiter.URL, p.target.URL)
		testnode.Write(t, m.home.Dir, "sqlsync.yaml", config)
		m.start(t)
	}
	return p
}

func (m *member) start(t *testing.T) { m.Process = m.home.Start(t, "run", "-c", "sqlsync.yaml") }

// settled returns the active and the standby once the group is redundant.
func (p *pair) settled() (active, standby *member) {
	group := p.members["a"].WaitRedundant(p.t)
	return p.members[group.Active], p.members[group.Standby]
}

// progress waits until each child has printed more.
func progress(t *testing.T, children ...*child) {
	t.Helper()
	for _, c := range children {
		before := len(c.lines())
		testdb.Eventually(t, c.role+" to go on", func() error {
			if len(c.lines()) < before+2 {
				return fmt.Errorf("it stands at line %d", before)
			}
			return nil
		})
	}
}

func TestPublishersAndSubscriberSurviveKillsAndTakeovers(t *testing.T) {
	p := startPair(t)
	_, standby := p.settled()
	// The subscriber is told of one member, and must learn of the other.
	url := func(m *member) string { return "http://" + m.http.String() }
	both := url(p.members["a"]) + "," + url(p.members["b"])
	children := []*child{startChild(t, "east", both), startChild(t, "west", both), startChild(t, "subscriber", url(standby))}
	killSome := func(children ...*child) {
		for _, c := range children {
			time.Sleep(rand.N(60 * time.Millisecond))
			c.kill()
			c.url = both
			c.start()
		}
	}
	takeovers := []func(active, standby *member){
		func(_, standby *member) {
			standby.Kill()
			progress(t, children...)
			standby.start(t)
		},
		func(active, _ *member) {
			active.Signal(t, syscall.SIGSTOP)
			killSome(children[0])
			progress(t, children...)
			active.Signal(t, syscall.SIGCONT)
		},
		func(active, _ *member) {
			active.Kill()
			check(os.RemoveAll(active.home.DataDir()))
			killSome(children[1:]...)
			progress(t, children...)
			active.start(t)
		},
		func(active, _ *member) {
			active.Stop(t)
			progress(t, children...)
			active.start(t)
		},
	}
	rounds := len(takeovers)
	if testdb.Full() {
		rounds *= 5
	}
	for round := range rounds {
		progress(t, children...)
		takeovers[(round+1)%len(takeovers)](p.settled())
		killSome(children...)
	}
	progress(t, children...)

	acknowledged := map[string]int{}
	for _, publisher := range children[:2] {
		publisher.kill()
		lines := publisher.lines()
		acknowledged[publisher.role] = must(strconv.Atoi(lines[len(lines)-1]))
	}
	active, _ := p.settled()
	active.Wait(t)
	for name, count := range acknowledged {
		if got := p.target.Value(t, fmt.Sprintf("SELECT count(*) FROM orders WHERE publisher = '%s' AND n <= %d", name, count)); got != strconv.Itoa(count) {
			t.Errorf("the target has %s of the %d acknowledged orders of %s", got, count, name)
		}
	}
	testdb.Eventually(t, "the subscriber to have every order", func() error {
		for name, last := range audit(t, children[2].lines()) {
			if last >= acknowledged[name] {
				delete(acknowledged, name)
			}
		}
		if len(acknowledged) > 0 {
			return fmt.Errorf("it lacks some of %v", acknowledged)
		}
		return nil
	})
}

// audit checks the subscriber's output, and returns each publisher's last order. An order that
// the group took twice, which an upsert would hide in the target, shows here under two ids.
func audit(t *testing.T, lines []string) (last map[string]int) {
	last, orders, marked := map[string]int{}, map[string]string{}, map[string]bool{}
	for _, line := range lines {
		fields := strings.Fields(line)
		id, order := fields[1], strings.Join(fields[2:], " ")
		switch earlier, repeat := orders[id]; {
		case fields[0] == "marked":
			marked[id] = true
		case marked[id]:
			t.Fatalf("%s came again after it was marked", id)
		case repeat && earlier != order:
			t.Fatalf("%s named order %s, and then %s", id, earlier, order)
		case !repeat:
			if last[fields[2]]++; fields[3] != strconv.Itoa(last[fields[2]]) {
				t.Fatalf("order %s came as %s, in the place of number %d", order, id, last[fields[2]])
			}
			orders[id] = order
		}
	}
	return last
}
