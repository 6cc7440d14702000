package demo

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"time"

	"github.com/sqlsync-io/sqlsync/internal/admin"
)

const catchUpTimeout = time.Minute

// child is a running sync command.
type child struct {
	process *os.Process
	client  admin.Client
	// exited ends with the process; its cause holds the last line that the process wrote.
	exited context.Context
}

// startChild returns once the child has said where it serves its status.
func (d *demo) startChild(ctx context.Context) (*child, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	// The address is read off the log, so the environment must not change that.
	cmd := exec.Command(self, "sync", "sqlite:"+shopFile, "sqlite:"+replicaFile, "--http", d.HTTP, "--log-format", "text", "--log-level", "info")
	cmd.Dir, cmd.SysProcAttr = d.dir, childAttributes()
	stderr, err := cmd.StderrPipe()
	if err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	exited, exit := context.WithCancelCause(context.Background())
	c := &child{process: cmd.Process, client: admin.Client{Token: d.Token}, exited: exited}
	serving := make(chan string, 1)
	go func() {
		last := ""
		for lines := bufio.NewScanner(stderr); lines.Scan(); {
			last = lines.Text()
			if _, address, found := strings.Cut(last, " http="); found && len(serving) == 0 {
				serving <- address
			}
		}
		_ = cmd.Wait() // the state tells more
		exit(fmt.Errorf("the demo's sync process ended (%v): %s", cmd.ProcessState, last))
	}()
	select {
	case c.client.Addr = <-serving:
		return c, nil
	case <-exited.Done():
		return nil, context.Cause(exited)
	case <-ctx.Done():
		c.kill()
		return nil, ctx.Err()
	}
}

// catchUp waits until the replica has all that the shop has committed.
func (c *child) catchUp(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(c.exited, cancel)()
	if err := c.client.Wait(ctx, catchUpTimeout); err != nil {
		return cmp.Or(context.Cause(c.exited), err)
	}
	return nil
}

// kill returns once the process is gone. It does nothing to a nil child.
func (c *child) kill() {
	if c != nil {
		_ = c.process.Kill() // it may have exited already
		<-c.exited.Done()
	}
}
