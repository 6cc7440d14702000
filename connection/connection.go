// Package connection is the state machine that every source, target and client connection
// follows, and the choices that steer it: which server, which credentials, how long to wait.
package connection

import "sync"

// State is where a connection stands: Undefined → Alive ⇄ Polling → Dead.
type State string

// The states.
const (
	Undefined State = "undefined" // not tried yet
	Alive     State = "alive"
	Polling   State = "polling" // lost, and being retried
	Dead      State = "dead"    // given up
)

// StateListener hears a connection's changes, in order, on the goroutine that uses the
// connection. So nothing is sent until a call returns.
type StateListener interface {
	// ReachedAlive is called on every connect, the first included.
	ReachedAlive(old State, c *Connection)
	// ReachedAliveSync is called once the backlog that was there at ReachedAlive has been sent.
	ReachedAliveSync(old State, c *Connection)
	// ReachedPolling is called when the connection is lost and will be retried.
	ReachedPolling(old State, c *Connection)
	// ReachedDead is called when retrying is given up, or cannot help.
	ReachedDead(old State, c *Connection)
}

// Connection tracks one logical connection. One goroutine reports to it; any may read it.
type Connection struct {
	name      string
	listeners []StateListener

	mu        sync.Mutex
	state     State
	err       error
	everAlive bool
	synced    bool
}

// New returns a connection in the state Undefined. The name holds no secret.
func New(name string, listeners ...StateListener) *Connection {
	return &Connection{name: name, listeners: listeners, state: Undefined}
}

// Name says what the connection reaches.
func (c *Connection) Name() string { return c.name }

// State returns the current state.
func (c *Connection) State() State {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.state
}

// Err returns why the connection is polling or dead.
func (c *Connection) Err() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.err
}

// Connected reports a working connection. It also revives a dead one.
func (c *Connection) Connected() { c.reach(Alive, nil, StateListener.ReachedAlive) }

// CaughtUp reports that the backlog has been sent. Only the first call after Connected counts.
func (c *Connection) CaughtUp() {
	c.mu.Lock()
	first := c.state == Alive && !c.synced
	c.synced = true
	c.mu.Unlock()
	if first {
		c.tell(Alive, StateListener.ReachedAliveSync)
	}
}

// Failed reports a lost connection or a failed attempt. It returns the error, marked Fatal if
// the connection is now dead.
func (c *Connection) Failed(err error) error {
	c.mu.Lock()
	hopeless := IsFatal(err) || IsRejected(err) && !c.everAlive
	c.mu.Unlock()
	if hopeless {
		c.reach(Dead, err, StateListener.ReachedDead)
		return Fatal(err)
	}
	c.reach(Polling, err, StateListener.ReachedPolling)
	return err
}

type callback func(StateListener, State, *Connection)

func (c *Connection) reach(state State, err error, call callback) {
	c.mu.Lock()
	old := c.state
	c.state, c.err = state, err
	if state == Alive && old != Alive {
		c.everAlive, c.synced = true, false
	}
	c.mu.Unlock()
	if old != state {
		c.tell(old, call)
	}
}

func (c *Connection) tell(old State, call callback) {
	for _, l := range c.listeners {
		call(l, old, c)
	}
}
