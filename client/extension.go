package client

import (
	"slices"
	"sync"
)

// ExceptionListener gets the errors that no call can return: those of the connection, which is
// retried, and those of handlers. Several goroutines may call it at once.
type ExceptionListener interface {
	Exception(err error)
}

// ExceptionFunc is a function as an ExceptionListener.
type ExceptionFunc func(err error)

// Exception implements ExceptionListener.
func (f ExceptionFunc) Exception(err error) { f(err) }

// FailedWriteHandler gets each rejected write before it leaves the publish store. Nothing is sent
// until it returns.
type FailedWriteHandler interface {
	FailedWrite(failure *WriteError)
}

// FailedWriteFunc is a function as a FailedWriteHandler.
type FailedWriteFunc func(failure *WriteError)

// FailedWrite implements FailedWriteHandler.
func (f FailedWriteFunc) FailedWrite(failure *WriteError) { f(failure) }

// Learner is a connection.ServerChooser that wants to hear of the cluster's members.
type Learner interface {
	Learn(urls ...string)
}

// SubscriptionManager decides which subscriptions go on after a connect. It must be safe for
// concurrent use.
type SubscriptionManager interface {
	Subscribed(s *Subscription)
	Unsubscribed(s *Subscription)
	// Reenter is called at each connect, after ReachedAlive. A subscription that it leaves out keeps
	// its place, and waits for the next connect.
	Reenter() []*Subscription
}

// MemorySubscriptions is the default SubscriptionManager. The zero value is ready.
type MemorySubscriptions struct {
	mu  sync.Mutex
	all []*Subscription
}

// Subscribed implements SubscriptionManager.
func (m *MemorySubscriptions) Subscribed(s *Subscription) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.all = append(m.all, s)
}

// Unsubscribed implements SubscriptionManager.
func (m *MemorySubscriptions) Unsubscribed(s *Subscription) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.all = slices.DeleteFunc(m.all, func(other *Subscription) bool { return other == s })
}

// Reenter implements SubscriptionManager. It returns them all.
func (m *MemorySubscriptions) Reenter() []*Subscription {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.all)
}
