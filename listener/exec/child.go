package exec

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/exec"
	"sync/atomic"
	"time"
)

const (
	// maxLine is how much of a line from the child is kept.
	maxLine = 64 << 10
	// exitPatience is how long a child has to exit once its input or output has ended.
	exitPatience = 2 * time.Second
)

// program is how a child is started.
type program struct {
	command, env []string
	dir          string
}

// child is one run of a program.
type child struct {
	cmd *exec.Cmd
	// These are our ends of its standard input, output and error.
	input, output, errors *os.File
	// answers is closed at the end of the output, and logged at that of the errors.
	answers        chan []byte
	logged, exited chan struct{}
	lastWords      atomic.Pointer[string]
}

func (p program) start(log *slog.Logger) (*child, error) {
	cmd := exec.Command(p.command[0], p.command[1:]...)
	cmd.Dir, cmd.Env, cmd.SysProcAttr = p.dir, p.env, ownGroup()
	c := &child{cmd: cmd, answers: make(chan []byte, 1), logged: make(chan struct{}), exited: make(chan struct{})}
	// With pipes of our own, the exit is seen even while a grandchild holds them open.
	stdin, input, err1 := os.Pipe()
	output, stdout, err2 := os.Pipe()
	errorOutput, stderr, err3 := os.Pipe()
	defer closeAll(stdin, stdout, stderr)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = stdin, stdout, stderr
	c.input, c.output, c.errors = input, output, errorOutput
	err := errors.Join(err1, err2, err3)
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		closeAll(c.input, c.output, c.errors)
		return nil, fmt.Errorf("cannot start the child: %w: check params.command", err)
	}
	go func() {
		defer close(c.exited)
		_ = cmd.Wait() // ProcessState tells
		killGroup(cmd.Process)
	}()
	go func() {
		defer close(c.answers)
		eachLine(c.output, func(line []byte) { c.answers <- bytes.Clone(line) })
	}()
	go func() {
		defer close(c.logged)
		eachLine(c.errors, func(line []byte) {
			if text := string(bytes.TrimSpace(line)); text != "" {
				c.lastWords.Store(&text)
				log.Info("the child says: " + text)
			}
		})
	}()
	return c, nil
}

func closeAll(files ...*os.File) {
	for _, file := range files {
		_ = file.Close() // a pipe has nothing to flush
	}
}

// eachLine reads to the end, and gives the start of each line.
func eachLine(from io.Reader, use func(line []byte)) {
	reader := bufio.NewReaderSize(from, maxLine)
	for continued := false; ; {
		line, more, err := reader.ReadLine()
		if err != nil {
			return
		}
		if !continued {
			use(line)
		}
		continued = more
	}
}

// ask sends a line and returns the answer. After an error the child must be killed.
func (c *child) ask(ctx context.Context, line []byte, timeout time.Duration) ([]byte, error) {
	select {
	case stray, open := <-c.answers:
		if !open {
			return nil, c.ended()
		}
		return nil, fmt.Errorf("the child printed %.200q unasked: print one answer for each line, and all else to standard error", stray)
	default:
	}
	ctx, cancel := context.WithTimeoutCause(ctx, timeout,
		fmt.Errorf("the child hangs, and is killed: no answer within %s: make it flush its output after each answer, or raise params.timeout", timeout))
	defer cancel()
	interrupt := context.AfterFunc(ctx, func() { closeAll(c.input) })
	_, err := c.input.Write(line)
	if !interrupt() {
		return nil, context.Cause(ctx)
	} else if err != nil {
		return nil, c.ended()
	}
	select {
	case answer, open := <-c.answers:
		if !open {
			return nil, c.ended()
		}
		return answer, nil
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

// ended says why the child's pipes have closed.
func (c *child) ended() error {
	if !happens(c.exited) {
		return errors.New("the child closed its standard input or output: it must keep answering until its input ends")
	}
	return fmt.Errorf("the child exited (%s), and is started again", c.cmd.ProcessState)
}

func happens(done <-chan struct{}) bool {
	select {
	case <-done:
		return true
	case <-time.After(exitPatience):
		return false
	}
}

// stop gives the child time to exit by itself.
func (c *child) stop() {
	closeAll(c.input)
	happens(c.exited)
	c.kill()
}

// kill ends the child and what it has started.
func (c *child) kill() {
	_ = c.cmd.Process.Kill() // it may have exited
	<-c.exited
	happens(c.logged)
	closeAll(c.input, c.output, c.errors)
	for range c.answers {
	}
}

func (c *child) lastLogged() string {
	if last := c.lastWords.Load(); last != nil {
		return *last
	}
	return ""
}
