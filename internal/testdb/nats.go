package testdb

import (
	"bufio"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"
	"time"
)

// NATS is a nats-server with JetStream on files, which keeps its port and streams across restarts.
type NATS struct {
	plot
	URL string // with User and Password

	program string
	cmd     *exec.Cmd // nil while the server is down
}

// StartNATS gives the test a server of its own, and removes it when the test ends.
func StartNATS(t testing.TB) *NATS {
	t.Helper()
	n, err := LaunchNATS()
	Must(t, err)
	t.Cleanup(func() { Must(t, n.Close()) })
	return n
}

// LaunchNATS makes and starts a server, which the caller must close. It dies with this process.
func LaunchNATS() (*NATS, error) {
	program, err := natsServer.Program("nats-server")
	if err != nil {
		return nil, err
	}
	n := &NATS{program: program}
	if n.plot, err = newPlot("nats", syscall.SIGKILL); err != nil {
		return nil, err
	}
	n.URL = "nats://" + User + ":" + Password + "@" + n.Addr
	if err := n.Start(); err != nil {
		return nil, errors.Join(err, n.Close())
	}
	return n, nil
}

// Start starts a server that is down, and returns once it greets a client.
func (n *NATS) Start() error {
	logPath := filepath.Join(n.dir, "log")
	cmd := exec.Command(n.program, "--addr", loopback, "--port", strconv.Itoa(n.Port), "--user", User, "--pass", Password,
		"--jetstream", "--store_dir", n.dir, "--log", logPath)
	if err := cmd.Start(); err != nil {
		return err
	}
	n.cmd = cmd
	n.janitor.watch(cmd.Process.Pid)
	for deadline := time.Now().Add(patience); ; time.Sleep(pollInterval) {
		err := n.greeting(deadline)
		if err == nil {
			return nil
		}
		if time.Now().After(deadline) {
			log, _ := os.ReadFile(logPath)
			return fmt.Errorf("nats-server did not start: %w\n%s", err, log)
		}
	}
}

func (n *NATS) greeting(deadline time.Time) error {
	conn, err := net.Dial("tcp", n.Addr)
	if err != nil {
		return err
	}
	defer conn.Close()
	if err := conn.SetDeadline(deadline); err != nil {
		return err
	}
	_, err = bufio.NewReader(conn).ReadString('\n')
	return err
}

// Crash ends the server with no shutdown.
func (n *NATS) Crash() {
	if n.cmd != nil {
		_ = n.cmd.Process.Kill() // it may have exited
		_ = n.cmd.Wait()
		n.cmd = nil
		n.janitor.watch(0)
	}
}

// Close ends the server and removes its files.
func (n *NATS) Close() error {
	n.Crash()
	return n.clear()
}
