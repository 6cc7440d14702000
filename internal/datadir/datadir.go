// Package datadir keeps a node's data directory: its locks, its key for masks, and each group's folder.
package datadir

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"github.com/gofrs/flock"
)

// The layout: lock, mask.key, and in groups/NAME: lock, stream.json, queue/ and source/.
const (
	lockFile     = "lock"
	maskFile     = "mask.key"
	groupsFolder = "groups"
	streamFile   = "stream.json"
	queueFolder  = "queue"
	sourceFolder = "source"
)

// ErrInUse is returned by Lock if another process has the directory.
var ErrInUse = errors.New("in use by another sqlsync process")

// Dir is a data directory, which need not exist. Only its holder may change it.
type Dir struct {
	Path string

	lock         *flock.Flock
	makingSecret sync.Mutex
}

// At touches no file.
func At(path string) *Dir {
	return &Dir{Path: path, lock: flock.New(filepath.Join(path, lockFile), flock.SetPermissions(0o600))}
}

// Exists reports whether a node has ever had the directory.
func (d *Dir) Exists() bool {
	_, err := os.Stat(d.GroupsFolder())
	return !errors.Is(err, fs.ErrNotExist)
}

// Lock makes the directory if need be, and this process its holder.
func (d *Dir) Lock() error {
	groups := d.GroupsFolder()
	if entries, err := os.ReadDir(d.Path); err == nil && len(entries) == 0 {
		_ = os.Chmod(d.Path, 0o700) // a mounted volume may have another owner
	}
	// Rows lie only below groups, so they are private even in a folder that has other uses.
	err := os.MkdirAll(groups, 0o700)
	if err == nil {
		err = os.Chmod(groups, 0o700)
	}
	locked := false
	if err == nil {
		locked, err = d.lock.TryLock()
	}
	if err != nil {
		return fmt.Errorf("cannot use the data directory: %w: choose a folder that this user can write to", err)
	}
	if !locked {
		return fmt.Errorf("the data directory %s is %w: stop that process, or use another data directory", d.Path, ErrInUse)
	}
	return nil
}

// Unlock gives the directory up, if this process has it.
func (d *Dir) Unlock() error { return d.lock.Unlock() }

// InUse takes the lock for an instant if it is free, so it must not be called while a node may be starting.
func (d *Dir) InUse() bool {
	lock := flock.New(d.lock.Path(), flock.SetFlag(os.O_RDONLY))
	defer lock.Close()
	free, err := lock.TryRLock()
	return err == nil && !free
}

// GroupsFolder holds all that grows.
func (d *Dir) GroupsFolder() string { return filepath.Join(d.Path, groupsFolder) }

// Group returns a group's folder, which need not exist.
func (d *Dir) Group(name string) Group {
	return Group(filepath.Join(d.GroupsFolder(), name))
}

// StartedGroups lists the groups that have a stream.
func (d *Dir) StartedGroups() []string {
	files, _ := fs.Glob(os.DirFS(d.Path), groupsFolder+"/*/"+streamFile) // the pattern is valid
	for i, file := range files {
		files[i] = filepath.Base(filepath.Dir(file))
	}
	return files
}

// KeptAdvice is for the folder of a group that no longer runs.
func KeptAdvice(group string) string {
	return "its source may be keeping its log: add it again, or run: sqlsync teardown SOURCE --data-dir DIR --group " + group
}
