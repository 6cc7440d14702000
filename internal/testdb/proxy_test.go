package testdb_test

import (
	"errors"
	"io"
	"net"
	"os"
	"testing"
	"time"

	"github.com/sqlsync-io/sqlsync/internal/testdb"
)

func TestProxyFreezesCutsAndRestores(t *testing.T) {
	proxy := testdb.NewProxy(t, startEchoServer(t))
	dial := func() net.Conn {
		conn, err := net.Dial("tcp", proxy.Addr)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { conn.Close() })
		return conn
	}
	expect := func(what string, conn net.Conn, wait time.Duration, want string) {
		t.Helper()
		if got := echo(conn, wait); got != want {
			t.Fatalf("%s is %s, want %s", what, got, want)
		}
	}
	first := dial()
	expect("a new connection", first, time.Minute, "working")
	proxy.Freeze()
	expect("a frozen connection", first, 100*time.Millisecond, "silent")
	second := dial()
	expect("a connection made after the freeze", second, time.Minute, "working")
	proxy.Cut()
	expect("a cut connection", second, time.Minute, "closed")
	expect("a connection made during the cut", dial(), time.Minute, "closed")
	proxy.Restore()
	expect("a connection made after the cut", dial(), time.Minute, "working")

	for _, stall := range []func(){
		func() { proxy.Stall(testdb.Requests) }, func() { proxy.Stall(testdb.Answers) }, func() { proxy.StallAfter(1) },
	} {
		stall()
		stalled := dial()
		expect("a stalled connection", stalled, 100*time.Millisecond, "silent")
		proxy.Restore()
		expect("a connection after the stall", stalled, time.Minute, "working")
	}
}

func echo(conn net.Conn, wait time.Duration) string {
	_ = conn.SetDeadline(time.Now().Add(wait))
	_, _ = conn.Write([]byte{1}) // the read tells the outcome
	switch _, err := conn.Read(make([]byte, 1)); {
	case err == nil:
		return "working"
	case errors.Is(err, os.ErrDeadlineExceeded):
		return "silent"
	default:
		return "closed"
	}
}

func startEchoServer(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				defer conn.Close()
				_, _ = io.Copy(conn, conn)
			}()
		}
	}()
	return listener.Addr().String()
}
