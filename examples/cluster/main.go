// Command cluster runs four sqlsync nodes on this machine, kills the active one while rows are
// being written, and shows that the standby goes on with nothing lost. See README.md.
package main

import (
	"context"
	_ "embed"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"syscall"
	"time"
)

//go:embed node.yaml
var config []byte

// nodes are the cluster's members. The first is the peer client.
var nodes = []*node{
	{name: "client", hostData: false, serverGroup: "clients", http: "127.0.0.1:7170", bind: "127.0.0.1:7940"},
	{name: "store1", hostData: true, serverGroup: "SG1", http: "127.0.0.1:7171", bind: "127.0.0.1:7950"},
	{name: "store2", hostData: true, serverGroup: "SG1", http: "127.0.0.1:7172", bind: "127.0.0.1:7960"},
	{name: "store3", hostData: true, serverGroup: "SG2", http: "127.0.0.1:7173", bind: "127.0.0.1:7970"},
}

func main() {
	log.SetFlags(0)
	if err := buildAndShow(); err != nil {
		log.Fatal(err)
	}
}

func buildAndShow() error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	dir, err := os.MkdirTemp("", "sqlsync-cluster-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }() // it is temporary either way

	fmt.Println("Building sqlsync.")
	binary := filepath.Join(dir, "sqlsync")
	if output, err := exec.CommandContext(ctx, "go", "build", "-o", binary, "github.com/sqlsync-io/sqlsync/cmd/sqlsync").CombinedOutput(); err != nil {
		return fmt.Errorf("build sqlsync: %w\n%s", err, output)
	}
	return show(ctx, os.Stdout, binary, dir)
}

// show tells the story, in an empty directory.
func show(ctx context.Context, out io.Writer, binary, dir string) (err error) {
	ctx, cancel := context.WithTimeout(ctx, 3*time.Minute)
	defer cancel()
	c := &cluster{out: out, binary: binary, dir: dir}
	defer func() { err = c.close(err) }()

	c.say("An application keeps inserting into TESTTABLE in %s.", filepath.Join(dir, "source.db"))
	app, err := startApplication(ctx, dir)
	if err != nil {
		return err
	}
	defer app.close()

	c.say("Starting a peer client and three data stores, of which store1 and store2 are in server group SG1.")
	if err := c.start(ctx); err != nil {
		return err
	}
	before, err := c.await(ctx, func(g group) bool { return g.Redundant })
	if err != nil {
		return err
	}
	if err := c.ask(ctx, "wait", "members", "status"); err != nil {
		return err
	}

	c.say("Killing %s, the active node, and deleting its data directory.", before.Active)
	if err := c.destroy(nodes[slices.IndexFunc(nodes, func(n *node) bool { return n.name == before.Active })]); err != nil {
		return err
	}
	after, err := c.await(ctx, func(g group) bool { return g.Active != "" && g.Active != before.Active })
	if err != nil {
		return err
	}
	c.say("%s has taken over. No other data store is in SG1, so there is no new standby.", after.Active)
	if err := c.ask(ctx, "wait", "members", "status"); err != nil {
		return err
	}

	c.say("Stopping the application, and comparing both sides.")
	if err := app.stop(); err != nil {
		return err
	}
	if err := c.ask(ctx, "wait"); err != nil {
		return err
	}
	rows, err := app.compare(ctx)
	if err == nil {
		c.say("Source and target hold the same %d rows: none is lost, and none doubled.", rows)
	}
	return err
}
