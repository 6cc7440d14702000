package testnode

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/sqlsync-io/sqlsync/internal/testdb"
)

// NewKey returns what "keygen" prints.
func NewKey(t testing.TB) string {
	t.Helper()
	return strings.TrimSpace(New(t).Command(t, "keygen").Expect(t, 0).Stdout)
}

// Cluster is what the members of a cluster must know of each other.
type Cluster struct {
	// Key is left out of the configs if it is empty.
	Key string
	// Binds holds each member's address, by its name.
	Binds map[string]string
}

// NewCluster makes a key, and finds a free address for each name.
func NewCluster(t testing.TB, names ...string) Cluster {
	t.Helper()
	c := Cluster{Key: NewKey(t), Binds: map[string]string{}}
	for _, name := range names {
		c.Binds[name] = testdb.Ports(t).String()
	}
	return c
}

// Member returns the start of a member's config, as [Node.Configure] takes it.
func (c Cluster) Member(name string) string {
	config := fmt.Sprintf("  name: %s\ncluster:\n  bind: %q\n  peers: [\"%s\"]\n",
		name, c.Binds[name], strings.Join(slices.Sorted(maps.Values(c.Binds)), `", "`))
	if c.Key != "" {
		config += fmt.Sprintf("  key: %q\n", c.Key)
	}
	return config
}

// WaitRedundant waits until the first group's standby has everything, and returns that group.
func (p *Process) WaitRedundant(t testing.TB) Group {
	t.Helper()
	return p.WaitStatus(t, "a standby", func(s Status) bool { return len(s.Groups) > 0 && s.Groups[0].Redundant }).Groups[0]
}

// Obeys repeats [Process.Command] until it succeeds, since a takeover may get in its way.
func (p *Process) Obeys(t testing.TB, args ...string) (result Result) {
	t.Helper()
	testdb.Eventually(t, "sqlsync "+strings.Join(args, " "), func() error {
		if result = p.Command(t, args...); result.Code != 0 {
			return fmt.Errorf("exit code %d: %s", result.Code, result.Stderr)
		}
		return nil
	})
	return result
}
