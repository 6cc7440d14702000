package dialect

import (
	"context"
	"errors"
	"net"
	"sync/atomic"
	"time"
)

// Patience is how long a guarded socket may be silent before it is probed. It also bounds a probe.
const Patience = 3 * time.Second

// ErrHalfOpen is returned by a guarded socket that was given up.
var ErrHalfOpen = errors.New("the server stopped answering, although the connection was not closed")

// Probe asks the server, over another connection, whether it is working on this one's request.
type Probe func(ctx context.Context) (working bool)

// Guard returns a socket that cannot hang. No timeout tells a long statement from a half-open
// connection, so when a read or write has stalled for Patience, the server is asked; after two
// bad answers in a row with no traffic between them, the socket is closed.
func Guard(conn net.Conn, probe Probe) net.Conn {
	g := &guardedSocket{Conn: conn}
	ctx, cancel := context.WithCancel(context.Background())
	g.stop = cancel
	go g.watch(ctx, probe)
	return g
}

type guardedSocket struct {
	net.Conn
	stop     context.CancelFunc
	waiting  atomic.Int32
	activity atomic.Uint64
	givenUp  atomic.Bool
}

func (g *guardedSocket) Read(p []byte) (int, error) { return g.track(g.Conn.Read, p) }

// Write goes in slices, so that a large write on a slow link shows progress.
func (g *guardedSocket) Write(p []byte) (written int, err error) {
	const slice = 256 << 10
	for written < len(p) && err == nil {
		var n int
		n, err = g.track(g.Conn.Write, p[written:min(written+slice, len(p))])
		written += n
	}
	return written, err
}

func (g *guardedSocket) Close() error {
	g.stop()
	return g.Conn.Close()
}

func (g *guardedSocket) track(transfer func([]byte) (int, error), p []byte) (int, error) {
	g.activity.Add(1)
	g.waiting.Add(1)
	n, err := transfer(p)
	g.waiting.Add(-1)
	g.activity.Add(1)
	if err != nil && g.givenUp.Load() {
		err = ErrHalfOpen
	}
	return n, err
}

func (g *guardedSocket) watch(ctx context.Context, probe Probe) {
	for strikes := 0; strikes < 2; {
		seen := g.activity.Load()
		stalled := func() bool { return g.waiting.Load() > 0 && g.activity.Load() == seen }
		select {
		case <-ctx.Done():
			return
		case <-time.After(Patience):
		}
		probeCtx, cancel := context.WithTimeout(ctx, Patience)
		if stalled() && !probe(probeCtx) && stalled() {
			strikes++
		} else {
			strikes = 0
		}
		cancel()
	}
	g.givenUp.Store(true)
	_ = g.Close() // the stalled call reports the failure
}
