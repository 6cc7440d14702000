package testnode

import (
	"fmt"
	"io"
	"math"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/sqlsync-io/sqlsync/internal/testdb"
)

// patience bounds a command, and is long because the race detector and a busy machine are slow.
func patience() time.Duration {
	if testdb.Full() {
		return 20 * time.Minute
	}
	return 90 * time.Second
}

// forbidden matches what sqlsync must never print.
var forbidden = regexp.MustCompile(`WARNING: DATA RACE|goroutine \d+ .*\[|(?m:^(panic|fatal error): )|\.go:\d+ \+0x|` + testdb.Password)

// Result is what a command printed, and how it ended.
type Result struct {
	Args           []string
	Code           int // -1 if a signal ended it
	Stdout, Stderr string
}

// Expect fails the test unless the command ended with the code and printed all the phrases.
func (r Result) Expect(t testing.TB, code int, phrases ...string) Result {
	t.Helper()
	if r.Code != code {
		t.Fatalf("sqlsync %s exited with %d, want %d", r.Args[0], r.Code, code)
	}
	Mentions(t, r.Stdout+r.Stderr, phrases...)
	return r
}

// Mentions fails the test unless the text holds all the phrases.
func Mentions(t testing.TB, text string, phrases ...string) {
	t.Helper()
	if err := mentions(text, phrases); err != nil {
		t.Fatal(err)
	}
}

func mentions(text string, phrases []string) error {
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			return fmt.Errorf("%q is missing from: %s", phrase, tail(text))
		}
	}
	return nil
}

func tail(text string) string { return text[max(0, len(text)-4<<10):] }

// output is a nameless file, which is closed when it is collected. A pipe's reader could lag, and then
// miss a line that the process wrote before it answered a request.
type output struct{ file *os.File }

func newOutput(t testing.TB) output {
	t.Helper()
	file, err := os.CreateTemp("", "sqlsync-output")
	testdb.Must(t, err)
	testdb.Must(t, os.Remove(file.Name()))
	return output{file}
}

func (o output) String() string {
	var text strings.Builder
	if _, err := io.Copy(&text, io.NewSectionReader(o.file, 0, math.MaxInt64)); err != nil {
		panic(err)
	}
	return text.String()
}

// Process is one run of the binary. It is killed when the test that started it ends.
type Process struct {
	node           *Node
	args           []string
	cmd            *exec.Cmd
	stdout, stderr output
	exited         chan struct{}
}

// Start begins a command in the node's directory, and does not wait for anything.
func (n *Node) Start(t testing.TB, args ...string) *Process {
	t.Helper()
	binary := n.Binary
	if binary == "" {
		binary = Binary(t)
	}
	line := append(append(append([]string{}, n.Launcher...), binary), args...)
	p := &Process{node: n, args: args, cmd: exec.Command(line[0], line[1:]...), stdout: newOutput(t), stderr: newOutput(t), exited: make(chan struct{})}
	p.cmd.Dir, p.cmd.Stdout, p.cmd.Stderr, p.cmd.SysProcAttr = n.Dir, p.stdout.file, p.stderr.file, tethered()
	// The environment is bare, since libpq's variables would steer the connections.
	p.cmd.Env = append([]string{"PATH=" + os.Getenv("PATH"), "HOME=" + n.Dir, "GORACE=atexit_sleep_ms=0"}, n.Env...)
	testdb.Must(t, p.cmd.Start())
	go func() {
		_ = p.cmd.Wait() // Exit reads the code
		close(p.exited)
	}()
	t.Cleanup(func() {
		p.Kill()
		printed := p.stdout.String() + p.Log()
		if at := forbidden.FindStringIndex(printed); at != nil {
			t.Errorf("sqlsync %s printed a race, a stack trace or a password:\n%.8000s", args[0], printed[max(0, at[0]-300):])
		}
		if t.Failed() && printed != "" {
			t.Logf("sqlsync %s (%s):\n%s", strings.Join(args, " "), p.cmd.ProcessState, tail(printed))
		}
	})
	return p
}

// Command runs a command that talks to the process, in its node's directory.
func (p *Process) Command(t testing.TB, args ...string) Result {
	t.Helper()
	return p.node.Command(t, append(args, "--addr", p.Addr(t))...)
}

// PID returns the process's id.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Log returns what the process has written to standard error so far.
func (p *Process) Log() string { return p.stderr.String() }

// Output returns what the process has written to standard output so far.
func (p *Process) Output() string { return p.stdout.String() }

// Exited reports whether the process has ended.
func (p *Process) Exited() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

// Signal sends a signal, such as SIGSTOP or SIGHUP.
func (p *Process) Signal(t testing.TB, signal os.Signal) {
	t.Helper()
	testdb.Must(t, p.cmd.Process.Signal(signal))
}

// Kill ends the process with SIGKILL, if it still runs, and returns once it is gone.
func (p *Process) Kill() {
	_ = p.cmd.Process.Kill() // it may have exited
	<-p.exited
}

// Stop sends SIGTERM, and fails the test unless the process then exits with 0.
func (p *Process) Stop(t testing.TB) {
	t.Helper()
	p.Signal(t, syscall.SIGTERM)
	p.Exit(t).Expect(t, 0)
}

// Exit waits for the process to end by itself.
func (p *Process) Exit(t testing.TB) Result {
	t.Helper()
	select {
	case <-p.exited:
	case <-time.After(patience()):
		t.Fatalf("sqlsync %s did not end within %s", p.args[0], patience())
	}
	return Result{Args: p.args, Code: p.cmd.ProcessState.ExitCode(), Stdout: p.stdout.String(), Stderr: p.Log()}
}

// WaitLog waits until the process has logged all the phrases.
func (p *Process) WaitLog(t testing.TB, phrases ...string) {
	t.Helper()
	p.eventually(t, "a line in the log", func() error { return mentions(p.Log(), phrases) })
}

// eventually is testdb.Eventually that gives up once the process has ended.
func (p *Process) eventually(t testing.TB, what string, condition func() error) {
	t.Helper()
	testdb.Eventually(t, what, func() error {
		t.Helper()
		exited := p.Exited()
		err := condition()
		if err != nil && exited {
			t.Fatalf("sqlsync %s ended while waiting for %s: %v", p.args[0], what, err)
		}
		return err
	})
}
