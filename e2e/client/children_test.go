package client_test

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/sqlsync-io/sqlsync/client"
	"github.com/sqlsync-io/sqlsync/internal/testnode"
)

// childVariable makes the test binary an application, with the arguments role, URL and folder.
const childVariable = "SQLSYNC_TEST_CHILD"

func TestMain(m *testing.M) {
	if os.Getenv(childVariable) == "" {
		testnode.Main(m)
	}
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin) // until the test has gone
		os.Exit(0)
	}()
	role, config, dir := os.Args[1], client.Config{URL: os.Args[2], Group: "shop", Silence: 3 * time.Second}, os.Args[3]
	if role == "subscriber" {
		subscribe(config, dir)
	} else {
		publish(config, dir, role)
	}
}

type order struct {
	Publisher string `json:"publisher"`
	N         uint64 `json:"n"`
}

// publish numbers its orders as its store does, and prints how far they are acknowledged.
func publish(config client.Config, dir, name string) {
	ctx, store := context.Background(), must(client.OpenDiskPublishStore(filepath.Join(dir, "writes"), 0))
	config.Writes = store
	next := store.Last() + 1
	c := must(client.New(config))
	check(c.Connect(ctx))
	for {
		for range 5 {
			next = 1 + must(c.Upsert(ctx, "orders", order{name, next}))
			time.Sleep(5 * time.Millisecond)
		}
		check(c.Flush(ctx))
		fmt.Println(next - 1)
	}
}

// subscribe prints each event when it gets it, and again once it has marked it. It marks pairs of
// events in reverse, so that there is mostly one that a kill leaves unprocessed.
func subscribe(config client.Config, dir string) {
	ctx := context.Background()
	config.Bookmarks = must(client.OpenDiskBookmarkStore(filepath.Join(dir, "bookmarks")))
	c := must(client.New(config))
	check(c.Connect(ctx))
	var held []*client.Message
	s := must(c.Subscribe(ctx, client.Subscribe{Name: "audit", From: client.MostRecent(client.Start), Manual: true, Handler: func(_ context.Context, m *client.Message) error {
		var o order
		check(m.Scan(&o))
		fmt.Println("got", m.Bookmark, o.Publisher, o.N)
		if held = append(held, m); len(held) == 3 {
			for _, m := range []*client.Message{held[1], held[0]} {
				check(m.Processed())
				fmt.Println("marked", m.Bookmark)
			}
			held = held[2:]
		}
		return nil
	}}))
	<-s.Done()
	check(s.Err())
}

// child is an application's folder, which outlasts its processes.
type child struct {
	t              *testing.T
	role, url, dir string
	cmd            *exec.Cmd
}

func startChild(t *testing.T, role, url string) *child {
	c := &child{t: t, role: role, url: url, dir: t.TempDir()}
	c.start()
	t.Cleanup(func() {
		if c.kill(); t.Failed() {
			t.Logf("%s:\n%s", role, must(os.ReadFile(filepath.Join(c.dir, "err"))))
		}
	})
	return c
}

func (c *child) start() {
	open := func(name string) *os.File {
		return must(os.OpenFile(filepath.Join(c.dir, name), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600))
	}
	stdout, stderr := open("out"), open("err")
	defer stdout.Close()
	defer stderr.Close()
	c.cmd = exec.Command(must(os.Executable()), c.role, c.url, c.dir)
	c.cmd.Env, c.cmd.Stdout, c.cmd.Stderr = []string{childVariable + "=1", "GORACE=halt_on_error=1"}, stdout, stderr
	must(c.cmd.StdinPipe())
	check(c.cmd.Start())
}

func (c *child) kill() {
	if c.cmd == nil {
		return
	}
	_ = c.cmd.Process.Kill() // Wait tells if it had ended
	if _ = c.cmd.Wait(); c.cmd.ProcessState.Exited() {
		c.t.Errorf("%s has ended by itself", c.role)
	}
	c.cmd = nil
}

// lines returns the whole lines that all its processes have printed.
func (c *child) lines() []string {
	lines := strings.Split(string(must(os.ReadFile(filepath.Join(c.dir, "out")))), "\n")
	return lines[:len(lines)-1]
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}
