package datadir

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"

	"github.com/sqlsync-io/sqlsync/internal/durable"
)

// Group is the path of one group's folder.
type Group string

func (g Group) join(name string) string { return filepath.Join(string(g), name) }

// Queue is the folder of the group's queue.
func (g Group) Queue() string { return g.join(queueFolder) }

// Source is the folder for the fingerprints of a source with no change log.
func (g Group) Source() string { return g.join(sourceFolder) }

// Lock takes an existing folder. It keeps a node and a teardown apart where they share the data directory.
func (g Group) Lock() (*flock.Flock, error) {
	lock := flock.New(g.join(lockFile), flock.SetPermissions(0o600))
	locked, err := lock.TryLock()
	if err == nil && !locked {
		err = fmt.Errorf("%s is %w: stop that process, or take the group out of its config and run sqlsync reload", g, ErrInUse)
	}
	return lock, err
}

// Remove takes the folder away in one step, so that a crash leaves all of it or none.
func (g Group) Remove() error {
	trash := g.join("../../removed")
	if err := os.RemoveAll(trash); err != nil {
		return err
	}
	if err := os.Rename(string(g), trash); err != nil {
		return err
	}
	return errors.Join(durable.SyncFolder(g.join("..")), os.RemoveAll(trash))
}
