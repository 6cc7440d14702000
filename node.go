package sqlsync

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"path/filepath"
	"sync"
	"time"

	"github.com/sqlsync-io/sqlsync/internal/admin"
	"github.com/sqlsync-io/sqlsync/internal/config"
	"github.com/sqlsync-io/sqlsync/internal/control"
	"github.com/sqlsync-io/sqlsync/internal/node"
	"github.com/sqlsync-io/sqlsync/internal/status"
	"github.com/sqlsync-io/sqlsync/listener"
)

// Options say what an embedded node runs. Exactly one of ConfigFile and Config is set.
type Options struct {
	// ConfigFile is the path of a config file, as "sqlsync run" takes it.
	ConfigFile string
	// Config is the text of one. Its relative paths start from Dir, by default the working directory.
	Config, Dir string
	// KeyFile holds the key for encrypted passwords, the queue and the cluster. The default is $SQLSYNC_KEY.
	KeyFile string
	// Listeners are listener types for this node alone. They go before the registered ones.
	Listeners map[string]listener.Factory
	// Log is slog.Default if it is nil.
	Log *slog.Logger
}

func (o Options) file() (config.File, error) {
	file := config.File{Path: o.ConfigFile, KeyFile: o.KeyFile, Factories: maps.Clone(o.Listeners)}
	if (o.ConfigFile == "") == (o.Config == "") {
		return file, config.Place{}.Errorf("set either Options.ConfigFile or Options.Config")
	}
	if o.Config != "" {
		file.Path, file.Text = filepath.Join(o.Dir, "config"), []byte(o.Config)
	}
	// A reload must find the same files, wherever the program has gone meanwhile.
	var err error
	if file.Path, err = filepath.Abs(file.Path); err == nil && file.KeyFile != "" {
		file.KeyFile, err = filepath.Abs(file.KeyFile)
	}
	return file, err
}

// The parts of a node's status, as "sqlsync status --json" prints them.
type (
	Status         = status.Node
	GroupStatus    = status.Group
	ListenerStatus = status.Listener
)

// ConfigError is a mistake in the configuration, with its file and line.
type ConfigError = config.Error

// ErrStopped is returned by the methods of a node that has stopped, or is about to.
var ErrStopped = control.ErrStopping

// closePatience is how long Close waits for the batches in hand.
const closePatience = 20 * time.Second

// Node is a sqlsync node inside this program, single or a member of a cluster. It handles no
// signal, and changes no setting of the process. Its methods may be called from any goroutine,
// but a listener must not wait for Wait, Reload or Close, which wait for listeners.
type Node struct {
	node           *node.Node
	drain, abandon context.CancelFunc
	done           chan struct{}
	// err is set before done is closed.
	err error
	// using is held shared by each call, and alone to close the queues.
	using  sync.RWMutex
	closed bool
}

// Open takes the data directory, and starts the node in the background. It runs until Close: ctx
// is for the opening alone. Open waits for no database; Wait does. The node serves HTTP as its
// configuration says, so write "http: off" in the node section to have none.
func Open(ctx context.Context, options Options) (*Node, error) {
	file, err := options.file()
	if err != nil {
		return nil, err
	}
	cfg, err := file.Load()
	if err != nil {
		return nil, err
	}
	log := cmp.Or(options.Log, slog.Default())
	opened, err := node.Open(ctx, cfg, config.Follow, log)
	if err != nil {
		return nil, err
	}
	stopServing := func() error { return nil }
	if cfg.Node.HTTP != config.HTTPOff {
		server, err := admin.Serve(cfg.Node, opened, log)
		if err != nil {
			return nil, errors.Join(fmt.Errorf("cannot serve HTTP: %w: set node.http to another address, or off", err), opened.Close())
		}
		stopServing = server.Close
	}
	work, abandon := context.WithCancel(context.Background())
	running, drain := context.WithCancel(work)
	n := &Node{node: opened, drain: drain, abandon: abandon, done: make(chan struct{})}
	go func() {
		defer close(n.done)
		defer abandon()
		err := errors.Join(opened.Run(work, running), stopServing())
		n.using.Lock()
		defer n.using.Unlock()
		n.closed, n.err = true, errors.Join(err, opened.Close())
	}()
	return n, nil
}

// use calls do unless the node has stopped. Then the error says why it did.
func (n *Node) use(do func() error) error {
	n.using.RLock()
	defer n.using.RUnlock()
	if n.closed {
		return errors.Join(ErrStopped, n.err)
	}
	return do()
}

// Status describes the groups, wherever in the cluster they run.
func (n *Node) Status(ctx context.Context) (report Status, err error) {
	err = n.use(func() error {
		report = n.node.Status(ctx)
		return nil
	})
	return report, err
}

// Wait returns once every started listener has acknowledged all that was committed before the
// call, copies included. If ctx ends first, the error says who is behind and why, and wraps its cause.
func (n *Node) Wait(ctx context.Context) error {
	return n.use(func() error {
		if err := n.node.Wait(ctx); err != nil {
			return errors.Join(err, context.Cause(ctx))
		}
		return nil
	})
}

// Reload reads the configuration again and applies it, on this node alone, as SIGHUP does for the
// binary. A mistake changes nothing, and is a *ConfigError.
func (n *Node) Reload(ctx context.Context) error {
	return n.use(func() error {
		_, err := n.node.Reload(ctx, control.ReloadOptions{Local: true})
		return err
	})
}

// Reconfigure is Reload with the given text, which from then on stands for the configuration.
func (n *Node) Reconfigure(ctx context.Context, text string) error {
	return n.use(func() error { return n.node.ReloadText(ctx, []byte(text)) })
}

// StartListener starts a listener that is stopped, has manual_start, or was given up.
func (n *Node) StartListener(ctx context.Context, group, name string) error {
	return n.command(ctx, control.Command{Verb: control.StartListener, Group: group, Listener: name})
}

// StopListener stops a listener until it is started. Its events keep queueing.
func (n *Node) StopListener(ctx context.Context, group, name string) error {
	return n.command(ctx, control.Command{Verb: control.StopListener, Group: group, Listener: name})
}

// RemoveListener discards what is queued for a listener that is no longer in the configuration.
func (n *Node) RemoveListener(ctx context.Context, group, name string) error {
	return n.command(ctx, control.Command{Verb: control.RemoveListener, Group: group, Listener: name})
}

func (n *Node) command(ctx context.Context, c control.Command) error {
	if err := config.CheckName(c.Listener); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, c.Verb.Timeout())
	defer cancel()
	return n.use(func() error {
		_, err := n.node.Execute(ctx, c)
		return err
	})
}

// Done is closed once the node has stopped: after Close, or by itself when nothing can be
// delivered any more. Close then returns the causes.
func (n *Node) Done() <-chan struct{} { return n.done }

// Close lets the batches in hand finish, for up to 20 seconds, hands the groups over, and gives
// up the data directory. It may be called again.
func (n *Node) Close() error {
	n.drain()
	defer time.AfterFunc(closePatience, n.abandon).Stop()
	<-n.done
	return n.err
}
