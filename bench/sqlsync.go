package main

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"time"
)

const sampleInterval = 10 * time.Millisecond

// cost is what a sqlsync process used.
type cost struct {
	elapsed, cpu time.Duration
	peakMemory   int64 // RssAnon, in bytes
}

// process is a running sqlsync.
type process struct {
	t      *trial
	cmd    *exec.Cmd
	exited chan struct{}

	// Valid once exited is closed.
	cost cost
	err  error
}

// syncOnce brings the target up to date, and measures the whole process.
func (t *trial) syncOnce(source, target *database) cost {
	return t.startSync(source, target, "--once").wait()
}

func (t *trial) startSync(source, target *database, flags ...string) *process {
	return t.start(append([]string{"sync", "--data-dir", t.dataDir, source.url, target.url}, flags...)...)
}

func (t *trial) start(args ...string) *process { return t.startProgram(t.binary, args...) }

func (t *trial) startProgram(binary string, args ...string) *process {
	ctx, kill := context.WithTimeout(t.ctx, patience)
	p := &process{t: t, cmd: exec.CommandContext(ctx, binary, args...), exited: make(chan struct{})}
	var output bytes.Buffer
	p.cmd.Stdout, p.cmd.Stderr = &output, &output
	start := time.Now()
	if err := p.cmd.Start(); err != nil {
		kill()
		t.check(err)
	}
	t.cleanups = append(t.cleanups, func() error { kill(); <-p.exited; return nil })
	peak := make(chan int64)
	go func() { peak <- samplePeakMemory(ctx, p.cmd.Process.Pid) }()
	go func() {
		defer close(p.exited)
		if err := p.cmd.Wait(); err != nil {
			p.err = fmt.Errorf("sqlsync: %w\n%s", err, &output)
		}
		elapsed := time.Since(start)
		kill()
		p.cost = cost{elapsed, p.cmd.ProcessState.UserTime() + p.cmd.ProcessState.SystemTime(), <-peak}
	}()
	return p
}

func (p *process) wait() cost {
	<-p.exited
	p.t.check(p.err)
	return p.cost
}

func (p *process) stop() cost {
	p.requireRunning()
	p.t.check(p.cmd.Process.Signal(syscall.SIGTERM))
	return p.wait()
}

func (p *process) requireRunning() {
	select {
	case <-p.exited:
		p.t.check(p.err)
		p.t.check(fmt.Errorf("sqlsync exited by itself after %s", p.cost.elapsed))
	default:
	}
}

// samplePeakMemory returns the largest RssAnon that it sees until ctx ends.
func samplePeakMemory(ctx context.Context, pid int) (peak int64) {
	for ; ctx.Err() == nil; time.Sleep(sampleInterval) {
		// A process that is exiting has no such file or line.
		status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
		_, rest, _ := bytes.Cut(status, []byte("RssAnon:"))
		var kib int64
		if _, err := fmt.Sscan(string(rest), &kib); err == nil {
			peak = max(peak, kib<<10)
		}
	}
	return peak
}
