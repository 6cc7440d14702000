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

	trap atomic.Pointer[trap]
}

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
	listener, err := net.Listen("tcp", loopback+":0")
	check(t, err)
	p := &Proxy{Addr: listener.Addr().String(), to: addr, links: map[*link]struct{}{}}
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

// Restore lets new connections pass after Cut.
func (p *Proxy) Restore() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.cut = false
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
	if !p.admit(l) {
		l.close()
		return
	}
	var back sync.WaitGroup
	back.Go(func() { p.forward(l, server, client) })
	p.forward(l, client, server)
	back.Wait()
}

func (p *Proxy) admit(l *link) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.cut {
		p.links[l] = struct{}{}
	}
	return !p.cut
}

func (p *Proxy) forward(l *link, from, to net.Conn) {
	buffer := make([]byte, 64<<10)
	for {
		n, err := from.Read(buffer)
		if l.frozen.Load() {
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
