// Package client subscribes to a group's events, and publishes into a group, from another process.
// It talks to any member of a cluster, finds the active one, and carries on through takeovers.
package client

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"sync"
	"time"

	"github.com/sqlsync-io/sqlsync/connection"
	"github.com/sqlsync-io/sqlsync/internal/flow"
)

const (
	defaultSilence = 5 * time.Second
	// farewellTime bounds each of the last requests of something that is being closed.
	farewellTime = 2 * time.Second
)

// Config is what a Client is made from. It needs Group, and URL or Chooser.
type Config struct {
	// URL is that of a member, or of several with commas between. The node's token is given as a
	// password, as in https://:TOKEN@a:7070.
	URL   string
	Group string
	// TLS is needed for a certificate that the system does not trust.
	TLS *tls.Config
	// Insecure allows plain HTTP beyond loopback, which shows the token and the rows to the network.
	Insecure bool
	// Silence is how long a node may not answer before it counts as lost. The default is 5 s.
	Silence time.Duration
	// GiveUpAfter is the number of failures in a row at which the connection is dead. Zero is never.
	GiveUpAfter int
	// StateListeners hear the connection's states. While ReachedAlive runs nothing is sent, and
	// only the goroutine that it runs on can use the queue of writes; others wait.
	StateListeners []connection.StateListener

	// Exceptions by default logs to slog.Default.
	Exceptions ExceptionListener
	// FailedWrites by default keeps them for Flush to return.
	FailedWrites FailedWriteHandler
	// Chooser deals in URLs without a secret. The default rotates. One that is a Learner is told
	// of the cluster's members.
	Chooser connection.ServerChooser
	// Authenticator gives the token as the password. The default takes it from URL.
	Authenticator connection.Authenticator
	// Delay by default is connection.DefaultDelay. It also spaces the calls of a failing handler.
	Delay connection.DelayStrategy
	// Subscriptions by default re-enters all of them.
	Subscriptions SubscriptionManager
	// Bookmarks and Writes by default are in memory. The Client closes one that is an io.Closer.
	Bookmarks BookmarkStore
	Writes    PublishStore
	// RecoveryPoints by default keeps them in the cluster.
	RecoveryPoints RecoveryPointAdapter
}

// Client is a connection to one group. Its methods may be called from any goroutine.
type Client struct {
	config     Config
	connection *connection.Connection
	transport  *http.Transport
	// life ends at Close.
	life context.Context
	end  context.CancelFunc
	// wake says that a write was queued.
	wake flow.Bell
	outbox

	mu      sync.Mutex
	changed flow.Signal // raised when anything below changes, or writes leave the queue
	closed  bool
	// runner is the goroutine that connects and calls the state listeners, while running is set.
	running bool
	runner  goroutine
	session *session // nil unless the connection is alive, and ReachedAlive has returned
	death   error
	open    map[*Subscription]struct{}
}

// New returns a Client that has not yet connected. It can already queue writes and take subscriptions.
func New(config Config) (*Client, error) {
	if config.Group == "" {
		return nil, errors.New("the client needs Config.Group: sqlsync status lists the groups")
	}
	if err := config.readURL(); err != nil {
		return nil, err
	}
	config.Silence = cmp.Or(config.Silence, defaultSilence)
	if config.Exceptions == nil {
		config.Exceptions = ExceptionFunc(func(err error) { slog.Warn("sqlsync client", "group", config.Group, "error", err) })
	}
	if config.Delay == nil {
		config.Delay = connection.DefaultDelay
	}
	if config.Subscriptions == nil {
		config.Subscriptions = new(MemorySubscriptions)
	}
	if config.Bookmarks == nil {
		config.Bookmarks = new(MemoryBookmarkStore)
	}
	if config.Writes == nil {
		config.Writes = NewMemoryPublishStore(0)
	}
	c := &Client{
		config: config, connection: connection.New("group "+config.Group, config.StateListeners...),
		transport: &http.Transport{TLSClientConfig: config.TLS, Proxy: http.ProxyFromEnvironment, DisableCompression: true, IdleConnTimeout: time.Minute / 2},
		wake:      flow.NewBell(), open: map[*Subscription]struct{}{},
		outbox: outbox{store: config.Writes, publisher: config.Writes.Publisher(), sent: config.Writes.Last()},
	}
	if config.RecoveryPoints == nil {
		c.config.RecoveryPoints = ClusterRecoveryPoints{c}
	}
	c.life, c.end = context.WithCancel(context.Background())
	return c, nil
}

// Connection returns the state of the connection.
func (c *Client) Connection() *connection.Connection { return c.connection }

// Connect starts the connection, or revives a dead one, and waits until it is alive or dead. If
// ctx ends first, the Client goes on trying.
func (c *Client) Connect(ctx context.Context) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.inCallback() {
		return ErrInCallback
	}
	if !c.running && !c.closed {
		c.running, c.death = true, nil
		go c.run()
	}
	for c.session == nil {
		if err := c.await(ctx); err != nil {
			return err
		}
	}
	return nil
}

// Close ends the subscriptions and the connection, and waits for the handlers. It does not Flush.
// Its error reports writes that are lost with a store in memory, and rejections that Flush has not.
func (c *Client) Close() error {
	c.mu.Lock()
	if again := c.closed; again || c.inCallback() {
		c.mu.Unlock()
		if again {
			return nil
		}
		return ErrInCallback
	}
	c.closed = true
	c.changed.Raise()
	c.mu.Unlock()

	subscriptions := c.subscriptions()
	for _, s := range subscriptions {
		s.end(ErrClosed)
	}
	for _, s := range subscriptions {
		s.Close()
	}
	c.retire()
	c.end()

	c.mu.Lock()
	defer c.mu.Unlock()
	for c.running {
		_ = c.sleep(context.Background()) // that context never ends
	}
	c.transport.CloseIdleConnections()
	errs := []error{c.takeRejections()}
	if _, volatile := c.store.(*MemoryPublishStore); volatile && len(c.store.Pending()) > 0 {
		errs = append(errs, fmt.Errorf("%w: %d of them; call Flush before Close, or use a store on disk", ErrUnsent, len(c.store.Pending())))
	}
	if closer, closes := c.store.(io.Closer); closes {
		errs = append(errs, closer.Close())
	}
	if closer, closes := c.config.Bookmarks.(io.Closer); closes {
		errs = append(errs, closer.Close())
	}
	return errors.Join(errs...)
}

func (c *Client) except(err error) { c.config.Exceptions.Exception(err) }

// The caller of the methods below holds mu.

// sleep gives up mu until the next change.
func (c *Client) sleep(ctx context.Context) error {
	changed := c.changed.Next()
	c.mu.Unlock()
	defer c.mu.Lock()
	select {
	case <-changed:
		return nil
	case <-ctx.Done():
		return errors.Join(ctx.Err(), c.connection.Err())
	}
}

// await is sleep for whoever depends on the connection. It fails at once if that is hopeless.
func (c *Client) await(ctx context.Context) error {
	if c.closed {
		return ErrClosed
	}
	if c.death != nil {
		return c.death
	}
	return c.sleep(ctx)
}

// inCallback reports whether the caller is a state listener, or anything else that the connection
// waits for.
func (c *Client) inCallback() bool { return c.running && c.runner == currentGoroutine() }
