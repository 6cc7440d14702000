package testdb

import (
	"net"
	"regexp"
	"sync"
	"sync/atomic"
	"testing"
)

// Proxy forwards loopback connections to a server, and breaks them on demand.
type Proxy struct {
	Addr string // host:port

	mu    sync.Mutex
	to    string
	cut   bool
	links map[*link]struct{}
	// stalled holds the directions in which nothing passes, and moved is signalled when it shrinks.
	stalled Direction
	moved   sync.Cond
	// allowance is how many more bytes of requests pass before they stall, if it is positive.
	allowance int

	trap atomic.Pointer[trap]
}

// Direction is one or both of the ways through a Proxy.
type Direction int

// The directions.
const (
	Requests Direction = 1 << iota // from the client to the server
	Answers
	BothWays = Requests | Answers
)

// trap waits for a request whose answer is to be lost.
type trap struct {
	request *regexp.Regexp
	sprung  atomic.Bool
}

// link is one forwarded connection.
type link struct {
	client, server net.Conn
	frozen         atomic.Bool
	caught         atomic.Pointer[trap]
}

// NewProxy forwards to addr, such as a server's Addr, until the test ends.
func NewProxy(t testing.TB, addr string) *Proxy {
	t.Helper()
	return NewProxyAt(t, loopback+":0", addr)
}

// NewProxyAt is NewProxy that listens on the given address.
func NewProxyAt(t testing.TB, listen, addr string) *Proxy {
	t.Helper()
	listener, err := net.Listen("tcp", listen)
	Must(t, err)
	p := &Proxy{Addr: listener.Addr().String(), to: addr, links: map[*link]struct{}{}}
	p.moved.L = &p.mu
	var running sync.WaitGroup
	running.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			running.Go(func() { p.serve(client) })
		}
	})
	t.Cleanup(func() {
		_ = listener.Close()
		p.Cut()
		running.Wait()
	})
	return p
}

// Cut closes every connection, and closes new ones at once until Restore.
func (p *Proxy) Cut() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.cut = true
	for l := range p.links {
		l.close()
	}
	clear(p.links)
	p.moved.Broadcast()
}

// Freeze leaves the existing connections half-open: nothing more passes, and neither end learns
// that the other has closed. They stay so until Cut. New connections work.
func (p *Proxy) Freeze() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for l := range p.links {
		l.frozen.Store(true)
	}
}

// Stall holds back all that travels in a direction, on old and new connections, as a network that
// drops packets does. Like TCP, it delivers all of it late, at Restore.
func (p *Proxy) Stall(direction Direction) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.stalled |= direction
}

// StallAfter stalls requests once so many more bytes of them have passed.
func (p *Proxy) StallAfter(bytes int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.allowance = bytes
}

// Stalled reports whether requests are held back.
func (p *Proxy) Stalled() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.stalled&Requests != 0
}

// pass returns once so many bytes, or the end of the connection, may go on from one end of a link.
func (p *Proxy) pass(l *link, from net.Conn, bytes int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	direction := Answers
	if from == l.client {
		direction = Requests
	}
	if direction == Requests && p.allowance > 0 {
		if p.allowance -= bytes; p.allowance <= 0 {
			p.stalled |= Requests
		}
	}
	for p.stalled&direction != 0 && !p.cut {
		p.moved.Wait()
	}
}

// Restore undoes Cut and Stall.
func (p *Proxy) Restore() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.cut, p.stalled, p.allowance = false, 0, 0
	p.moved.Broadcast()
}

// LoseAnswer lets the next unencrypted request that matches reach the server, and closes its
// connection in place of the answer. The result reports whether that has happened.
func (p *Proxy) LoseAnswer(request *regexp.Regexp) (lost func() bool) {
	armed := &trap{request: request}
	p.trap.Store(armed)
	return armed.sprung.Load
}

// swallows reports whether data that has come from one end of a link is an answer to lose.
func (p *Proxy) swallows(l *link, from net.Conn, data []byte) bool {
	if from == l.client {
		if armed := p.trap.Load(); armed != nil && armed.request.Match(data) && p.trap.CompareAndSwap(armed, nil) {
			l.caught.Store(armed)
		}
		return false
	}
	caught := l.caught.Load()
	if caught != nil {
		caught.sprung.Store(true)
	}
	return caught != nil
}

// Redirect sends new connections to another server, as a failover does.
func (p *Proxy) Redirect(addr string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.to = addr
}

func (p *Proxy) serve(client net.Conn) {
	p.mu.Lock()
	addr := p.to
	p.mu.Unlock()
	server, err := net.Dial("tcp", addr)
	if err != nil {
		_ = client.Close()
		return
	}
	l := &link{client: client, server: server}
	if !p.admit(l, addr) {
		l.close()
		return
	}
	var back sync.WaitGroup
	back.Go(func() { p.forward(l, server, client) })
	p.forward(l, client, server)
	back.Wait()
}

// admit refuses a link that a Cut or Redirect has overtaken.
func (p *Proxy) admit(l *link, addr string) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.cut || p.to != addr {
		return false
	}
	p.links[l] = struct{}{}
	return true
}

func (p *Proxy) forward(l *link, from, to net.Conn) {
	buffer := make([]byte, 64<<10)
	for {
		n, err := from.Read(buffer)
		if p.pass(l, from, n); l.frozen.Load() {
			return
		}
		if p.swallows(l, from, buffer[:n]) {
			break
		}
		if err == nil {
			_, err = to.Write(buffer[:n])
		}
		if err != nil {
			break
		}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if !l.frozen.Load() {
		l.close()
		delete(p.links, l)
	}
}

func (l *link) close() {
	_ = l.client.Close()
	_ = l.server.Close()
}
