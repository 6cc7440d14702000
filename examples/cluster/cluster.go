package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

// node is one "sqlsync run".
type node struct {
	name, serverGroup, http, bind string
	hostData                      bool

	process *exec.Cmd
	log     bytes.Buffer
}

// cluster starts the nodes, and talks to the peer client as an operator would.
type cluster struct {
	out         io.Writer
	binary, dir string
}

// group is what the example reads from "sqlsync status --json".
type group struct {
	Active    string
	Redundant bool
}

func (c *cluster) say(format string, args ...any) {
	_, _ = fmt.Fprintf(c.out, "\n"+format+"\n", args...)
}

func (c *cluster) start(ctx context.Context) error {
	key, err := exec.CommandContext(ctx, c.binary, "keygen").Output()
	if err != nil {
		return fmt.Errorf("sqlsync keygen: %w", err)
	}
	path := filepath.Join(c.dir, "node.yaml")
	if err := os.WriteFile(path, config, 0o600); err != nil {
		return err
	}
	for _, n := range nodes {
		process := exec.CommandContext(ctx, c.binary, "run", "-c", path)
		process.Stderr = &n.log
		process.Env = []string{
			"NAME=" + n.name, "HTTP=" + n.http, fmt.Sprint("HOST_DATA=", n.hostData), "SERVER_GROUP=" + n.serverGroup,
			"BIND=" + n.bind, "PEER=" + nodes[0].bind, "SQLSYNC_KEY=" + strings.TrimSpace(string(key)),
		}
		if err := process.Start(); err != nil {
			return err
		}
		n.process = process
	}
	return nil
}

// ask runs commands against the peer client, and shows them with their output.
func (c *cluster) ask(ctx context.Context, commands ...string) error {
	for _, name := range commands {
		c.say("$ sqlsync %s --addr %s", name, nodes[0].http)
		command := exec.CommandContext(ctx, c.binary, name, "--addr", nodes[0].http)
		command.Stdout, command.Stderr = c.out, c.out
		if err := command.Run(); err != nil {
			return fmt.Errorf("sqlsync %s: %w", name, err)
		}
	}
	return nil
}

// await returns the group's status, as the peer client gives it, once it meets a condition.
func (c *cluster) await(ctx context.Context, condition func(group) bool) (group, error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	for ; ctx.Err() == nil; time.Sleep(200 * time.Millisecond) {
		var status struct{ Groups []group }
		output, err := exec.CommandContext(ctx, c.binary, "status", "--json", "--addr", nodes[0].http).Output()
		if err == nil && json.Unmarshal(output, &status) == nil && condition(status.Groups[0]) {
			return status.Groups[0], nil
		}
	}
	return group{}, fmt.Errorf("waiting for the cluster: %w", ctx.Err())
}

func (c *cluster) destroy(n *node) error {
	n.kill()
	return os.RemoveAll(filepath.Join(c.dir, n.name))
}

func (n *node) kill() {
	if n.process != nil {
		_ = n.process.Process.Kill() // it may have ended
		_ = n.process.Wait()
		n.process = nil
	}
}

// close ends the nodes, and adds their logs to a failure.
func (c *cluster) close(failure error) error {
	for _, n := range nodes {
		if n.kill(); failure != nil && !errors.Is(failure, context.Canceled) {
			failure = fmt.Errorf("%w\n\nThe log of %s:\n%s", failure, n.name, &n.log)
		}
	}
	return failure
}
