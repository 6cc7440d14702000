package testnode

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/sqlsync-io/sqlsync/internal/testdb"
)

// anyPort lets each process take a free port, which it then logs.
const anyPort = "127.0.0.1:0"

// Node is a working directory, and so a data directory, that outlasts the processes run in it.
type Node struct {
	Dir string
	// Env adds to the environment of later processes, such as "TZ=Asia/Kathmandu".
	Env []string
	// Launcher, if set, is a command that later processes are run through. It must exec its arguments.
	Launcher []string
	// Binary, if set, is run in place of sqlsync, as one with listeners of its own is.
	Binary string
}

// New returns a node with an empty directory.
func New(t testing.TB) *Node {
	t.Helper()
	return &Node{Dir: t.TempDir()}
}

// NewExample returns a node that runs the main function of the package under test, which must have
// given it to [MainOfExample]. That spares building another binary.
func NewExample(t testing.TB) *Node {
	t.Helper()
	self, err := os.Executable()
	testdb.Must(t, err)
	return &Node{Dir: t.TempDir(), Binary: self, Env: []string{exampleVariable + "=1"}}
}

// DataDir returns the path of the node's default data directory.
func (n *Node) DataDir() string { return filepath.Join(n.Dir, "sqlsync-data") }

// Command runs a command to its end.
func (n *Node) Command(t testing.TB, args ...string) Result {
	t.Helper()
	return n.Start(t, args...).Exit(t)
}

// Once runs "sync --once" between two URLs to its end.
func (n *Node) Once(t testing.TB, source, target string, flags ...string) Result {
	t.Helper()
	return n.Command(t, append([]string{"sync", source, target, "--once"}, flags...)...)
}

// Sync starts "sync" between two URLs, serving its status on a free loopback port.
func (n *Node) Sync(t testing.TB, source, target string, flags ...string) *Process {
	t.Helper()
	return n.Start(t, append([]string{"sync", source, target, "--http", anyPort}, flags...)...)
}

// Run starts "run" on a config, as [Node.Configure] takes it.
func (n *Node) Run(t testing.TB, config string, flags ...string) *Process {
	t.Helper()
	return n.Start(t, append([]string{"run", "-c", n.Configure(t, config)}, flags...)...)
}

// Configure writes the node's config file and returns its path. The file begins with a node
// section that takes a free loopback port, so config may go on with indented keys of that section.
func (n *Node) Configure(t testing.TB, config string) string {
	t.Helper()
	return Write(t, n.Dir, "sqlsync.yaml", "node:\n  http: "+anyPort+"\n"+config)
}
