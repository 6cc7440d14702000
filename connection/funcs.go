package connection

// StateFuncs is a StateListener made of functions, any of which may be nil.
type StateFuncs struct {
	Alive, AliveSync, Polling, Dead func(old State, c *Connection)
}

// ReachedAlive implements StateListener.
func (f StateFuncs) ReachedAlive(old State, c *Connection) { callIfSet(f.Alive, old, c) }

// ReachedAliveSync implements StateListener.
func (f StateFuncs) ReachedAliveSync(old State, c *Connection) { callIfSet(f.AliveSync, old, c) }

// ReachedPolling implements StateListener.
func (f StateFuncs) ReachedPolling(old State, c *Connection) { callIfSet(f.Polling, old, c) }

// ReachedDead implements StateListener.
func (f StateFuncs) ReachedDead(old State, c *Connection) { callIfSet(f.Dead, old, c) }

func callIfSet(f func(State, *Connection), old State, c *Connection) {
	if f != nil {
		f(old, c)
	}
}
