// Package teardown undoes what a stream has made: on its source, in its arbiter and in the data directory.
package teardown

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"

	"github.com/sqlsync-io/sqlsync/internal/arbiter"
	"github.com/sqlsync-io/sqlsync/internal/config"
	"github.com/sqlsync-io/sqlsync/internal/datadir"
	"github.com/sqlsync-io/sqlsync/internal/flow"
	"github.com/sqlsync-io/sqlsync/internal/parts"
	"github.com/sqlsync-io/sqlsync/source"
)

// Teardown removes streams from their sources and from one data directory, which it holds until Close.
type Teardown struct {
	dir *datadir.Dir
	// inUse is set if a node has the data directory. Then only groups that it has given up can go.
	inUse   error
	closers []func() error
	log     *slog.Logger
}

// Open takes the data directory, if it exists.
func Open(path string, log *slog.Logger) (*Teardown, error) {
	t := &Teardown{dir: datadir.At(path), log: log}
	if !t.dir.Exists() {
		return t, nil
	}
	if t.inUse = t.dir.Lock(); t.inUse != nil && !errors.Is(t.inUse, datadir.ErrInUse) {
		return nil, t.inUse
	}
	t.closers = append(t.closers, t.dir.Unlock)
	return t, nil
}

// Close gives up the data directory.
func (t *Teardown) Close() error { return flow.Each(t.closers, flow.Call) }

// takeFrom takes a stream's folder from under a running node, unless that has it open.
func (t *Teardown) takeFrom(folder string) error {
	if folder == "" {
		return t.inUse
	}
	lock, err := datadir.Group(folder).Lock()
	t.closers = append(t.closers, lock.Unlock)
	return err
}

// Groups lists the groups that have a stream in the data directory.
func (t *Teardown) Groups() []string { return t.dir.StartedGroups() }

// Removal is what a teardown would do for one group.
type Removal struct {
	// Source names the source, with no secret.
	Source string
	// Found lists all streams on the source.
	Found []string
	// Stream is the one to remove; it is empty if none is known.
	Stream string
	// Folder holds the stream's queue; it is empty if the data directory has none.
	Folder string

	db parts.Source
	// leases holds the stream's lease; it is nil if there is none.
	leases *arbiter.Arbiter
}

// Plan finds what to remove for a group: the given stream, or else the data directory's, or else
// the one in the lease of the cluster, which may be "". It changes nothing.
func (t *Teardown) Plan(ctx context.Context, group config.Group, cluster, streamID string) (*Removal, error) {
	if streamID != "" && !datadir.IsStreamID(streamID) {
		return nil, config.Place{}.Errorf("a stream's id has 16 hexadecimal digits, as teardown and status --json list it")
	}
	r := &Removal{Stream: streamID}
	saved, err := t.dir.Group(group.Name).ReadStream()
	if err != nil {
		return nil, err
	}
	if saved.ID != "" && (streamID == "" || streamID == saved.ID) {
		r.Stream, r.Folder = saved.ID, string(t.dir.Group(group.Name))
	}
	if t.inUse != nil {
		if err := t.takeFrom(r.Folder); err != nil {
			return nil, err
		}
	}
	if cluster = cmp.Or(cluster, saved.Cluster); cluster != "" {
		leases, err := parts.NewArbiter(group, cluster)
		if err != nil {
			return nil, err
		}
		t.closers = append(t.closers, leases.Close)
		if err := r.findLease(ctx, leases); err != nil {
			return nil, fmt.Errorf("group %s: %w", group.Name, err)
		}
	}
	id := cmp.Or(r.Stream, datadir.NewStreamID()) // a connector needs one, even to list the others
	if r.db, err = parts.NewSource(group, source.Config{Stream: id, Log: t.log}); err != nil {
		return nil, err
	}
	r.Source = r.db.DefaultID()
	if r.Found, err = r.db.Streams(ctx); err != nil {
		return nil, fmt.Errorf("source %s: %w", r.Source, err)
	}
	switch {
	case r.Stream == "" || r.leases != nil || slices.Contains(r.Found, r.Stream):
	case r.Folder == "":
		return nil, fmt.Errorf("%s holds nothing of stream %s: run teardown without --stream to list its streams", r.Source, r.Stream)
	case streamID == "" && saved.Source != r.Source:
		// Forgetting the stream now would leave its real source keeping a log for no one.
		return nil, fmt.Errorf("the data directory was made for another source (%s), and %s holds nothing of its stream: check the URL, or pass --stream %s if that source is gone",
			saved.Source, r.Source, r.Stream)
	}
	return r, nil
}

// findLease takes note of the stream's lease, and fails if a member holds it.
func (r *Removal) findLease(ctx context.Context, leases *arbiter.Arbiter) error {
	lease, remaining, err := leases.Read(ctx)
	if err != nil || !lease.Exists() || r.Stream != "" && r.Stream != lease.Stream {
		return err
	}
	if remaining > 0 {
		return fmt.Errorf("node %s holds the lease of stream %s: stop all members of the cluster, and try again in a few seconds", lease.Holder.Name, lease.Stream)
	}
	r.Stream, r.leases = lease.Stream, leases
	return nil
}

// Remove undoes what the stream did to its source, deletes its lease and its folder, and says what it did.
func (r *Removal) Remove(ctx context.Context) ([]string, error) {
	// A member may have started while the user was being asked.
	if r.leases != nil {
		if err := r.findLease(ctx, r.leases); err != nil {
			return nil, err
		}
	}
	done, err := r.db.Teardown(ctx)
	if err != nil {
		return done, fmt.Errorf("source %s: %w", r.Source, err)
	}
	if r.leases != nil {
		if err := r.leases.Remove(ctx); err != nil {
			return done, err
		}
		done = append(done, "removed the lease; now run teardown on the other members too, to delete their queues")
	}
	if r.Folder == "" {
		return done, nil
	}
	if err := datadir.Group(r.Folder).Remove(); err != nil {
		return done, err
	}
	return append(done, "deleted "+r.Folder), nil
}
