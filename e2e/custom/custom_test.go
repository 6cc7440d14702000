// Package custom_test runs listeners as their authors would, by docs/listeners.md.
package custom_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/sqlsync-io/sqlsync/crypto"
	"github.com/sqlsync-io/sqlsync/internal/testdb"
	"github.com/sqlsync-io/sqlsync/internal/testnode"
)

func TestMain(m *testing.M) { testnode.Main(m) }

// listing returns the guide's first code block that holds a phrase.
func listing(t *testing.T, phrase string) string {
	t.Helper()
	guide, err := os.ReadFile("../../docs/listeners.md")
	testdb.Must(t, err)
	for _, block := range regexp.MustCompile("(?s)```\\w+\n(.*?)```").FindAllStringSubmatch(string(guide), -1) {
		if strings.Contains(block[1], phrase) {
			return block[1]
		}
	}
	t.Fatalf("the guide has no listing with %q", phrase)
	return ""
}

// install runs the guide's commands on its code. They get their modules from the cache, which is
// filled first, since "go get" wants some that no build on this platform does.
func install(t *testing.T) (binary string) {
	dir := t.TempDir()
	clone, err := filepath.Abs("../..")
	testdb.Must(t, err)
	testdb.Must(t, os.WriteFile(filepath.Join(dir, "main.go"), []byte(listing(t, "sqlsync.Main()")), 0o600))
	script := `go -C "$CLONE" mod download; export GOPROXY=off GOSUMDB=off` + "\n" + listing(t, "go mod init")
	if testdb.Full() {
		testdb.Must(t, os.WriteFile(filepath.Join(dir, "main_test.go"), []byte(listing(t, "func TestJournal")), 0o600))
		script += "go test"
	}
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), "CLONE="+clone, "GOWORK=off",
		"GOFLAGS="+os.Getenv("GOFLAGS")+" -buildvcs=false -ldflags=-w -race="+strconv.FormatBool(testnode.Race()))
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v:\n%s", err, output)
	}
	return filepath.Join(dir, "mysync")
}

// member is a node of a cluster whose members all write to one journal.
type member struct {
	*testnode.Process
	home   *testnode.Node
	header string
}

func startCluster(t *testing.T, binary, groups, journal string) map[string]*member {
	cluster, members := testnode.NewCluster(t, "a", "b"), map[string]*member{}
	env := []string{crypto.KeyVariable + "=" + cluster.Key}
	cluster.Key = ""
	for name := range cluster.Binds {
		m := &member{home: testnode.New(t), header: cluster.Member(name)}
		m.home.Binary, m.home.Env = binary, env
		testdb.Must(t, os.Symlink(journal, filepath.Join(m.home.Dir, "orders.log")))
		m.Process, members[name] = m.home.Run(t, m.header+groups), m
	}
	return members
}

// firstDeliveries returns the journal's events without their repeats, each of which must be flagged.
func firstDeliveries(t *testing.T, journal string) (events []string) {
	t.Helper()
	seen := map[string]string{}
	for _, line := range regexp.MustCompile(`(?m)([0-9a-f]{16}-\S+) repeat=(\w+) (\w \S+ id=\d+)$`).FindAllStringSubmatch(journal, -1) {
		id, flagged, change := line[1], line[2] == "true", line[3]
		if earlier, repeat := seen[id]; !repeat {
			seen[id], events = change, append(events, change)
		} else if !flagged || earlier != change {
			t.Errorf("%q repeats the id of %q", line[0], earlier)
		}
	}
	t.Logf("%d events, %d repeats", len(events), strings.Count(journal, "\n")-len(events))
	return events
}

func TestTheGuidesListenerThroughATakeover(t *testing.T) {
	t.Parallel()
	shop, journal := testdb.New(t, testdb.Postgres), filepath.Join(t.TempDir(), "journal")
	shop.Exec(t, "CREATE TABLE orders (id int PRIMARY KEY); CREATE TABLE customers (id int PRIMARY KEY); INSERT INTO orders VALUES (0); INSERT INTO customers VALUES (1)")
	groups := strings.Replace(listing(t, "type: journal"), "sqlite:shop.db", shop.URL, 1)
	members := startCluster(t, install(t), groups, journal)
	group := members["a"].WaitRedundant(t)
	active, standby := members[group.Active], members[group.Standby]
	standby.Wait(t)

	want, orders := []string{"r public.orders id=0"}, 0
	order := func(transactions int) {
		for range transactions {
			shop.Exec(t, fmt.Sprintf("INSERT INTO orders VALUES (%d), (%d)", orders+1, orders+2))
			want = append(want, fmt.Sprintf("c public.orders id=%d", orders+1), fmt.Sprintf("c public.orders id=%d", orders+2))
			orders += 2
		}
	}
	order(50)
	active.Wait(t)
	order(50)
	active.Kill()
	order(50)
	standby.WaitStatus(t, "the takeover", func(s testnode.Status) bool { return s.Groups[0].Active == group.Standby })
	standby.Wait(t)

	standby.Command(t, "listener", "stop", "shop/log").Expect(t, 0)
	order(5)
	standby.Command(t, "listener", "start", "shop/log").Expect(t, 0)
	standby.Wait(t)
	standby.home.Configure(t, standby.header+strings.Replace(groups, "[orders]", "[orders, customers]", 1))
	standby.Command(t, "reload").Expect(t, 0)
	standby.Wait(t)
	want = append(want, "r public.customers id=1")
	order(1)
	standby.Wait(t)

	text, err := os.ReadFile(journal)
	testdb.Must(t, err)
	testnode.Mentions(t, string(text), "repeat=false "+want[len(want)-1])
	if got := firstDeliveries(t, string(text)); strings.Join(got, "\n") != strings.Join(want, "\n") {
		t.Errorf("got %d events, want %d:\n%s", len(got), len(want), strings.Join(got, "\n"))
	}
}
