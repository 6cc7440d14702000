package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"time"

	"github.com/sqlsync-io/sqlsync/internal/testdb"
)

// patience bounds every wait.
const patience = 20 * time.Minute

// trial is one run of a workload. Like a test, it ends at its first failure and cleans up.
type trial struct {
	ctx     context.Context
	scale   float64
	binary  string
	dataDir string

	cleanups []func() error
	err      error
}

func (t *trial) run(w workload) (results []result, err error) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		results = w.run(t)
	}()
	<-done
	for _, cleanup := range slices.Backward(t.cleanups) {
		t.err = errors.Join(t.err, cleanup())
	}
	return results, errors.Join(t.err, os.RemoveAll(t.dataDir))
}

// check ends the trial if err is not nil. It must be called on the workload's goroutine.
func (t *trial) check(err error) {
	if err != nil {
		t.err = err
		runtime.Goexit()
	}
}

func (t *trial) scaled(n int) int { return max(1, int(float64(n)*t.scale)) }

// await polls until done returns true.
func (t *trial) await(what string, interval time.Duration, done func() bool) {
	for deadline := time.Now().Add(patience); !done(); time.Sleep(interval) {
		t.check(t.ctx.Err())
		if time.Now().After(deadline) {
			t.check(fmt.Errorf("gave up waiting for %s", what))
		}
	}
}

// program returns the path of one of an engine's programs.
func (t *trial) program(engine testdb.Engine, name string) string {
	path, err := engine.Program(name)
	t.check(err)
	return path
}

// command runs a program to its end.
func (t *trial) command(path string, args ...string) {
	if output, err := exec.CommandContext(t.ctx, path, args...).CombinedOutput(); err != nil {
		t.check(fmt.Errorf("%s: %w\n%s", path, err, output))
	}
}

func timed(job func()) time.Duration {
	start := time.Now()
	job()
	return time.Since(start)
}
