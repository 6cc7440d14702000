package node

import (
	"crypto/rand"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"sync"

	"github.com/gofrs/flock"

	"github.com/sqlsync-io/sqlsync/event"
)

// The layout of a data directory: lock, mask.key, and in groups/NAME: lock, stream.json and queue/.
const (
	lockFile     = "lock"
	groupsFolder = "groups"
	streamFile   = "stream.json"
	queueFolder  = "queue"

	streamVersion = 1
)

// dataDir is a data directory that this process has to itself.
type dataDir struct {
	path string
	lock *flock.Flock

	makingSecret sync.Mutex
}

func lockDataDir(path string) (*dataDir, error) {
	d := &dataDir{path: path, lock: flock.New(filepath.Join(path, lockFile), flock.SetPermissions(0o600))}
	groups := filepath.Join(path, groupsFolder)
	if entries, err := os.ReadDir(path); err == nil && len(entries) == 0 {
		_ = os.Chmod(path, 0o700) // a mounted volume may have another owner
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
		return nil, fmt.Errorf("cannot use the data directory: %w: choose a folder that this user can write to", err)
	}
	if !locked {
		return nil, inUseError(path)
	}
	return d, nil
}

// inUseError is the path of a data directory that another process has.
type inUseError string

func (e inUseError) Error() string {
	return fmt.Sprintf("the data directory %s is in use by another sqlsync process: stop that process, or use another data directory", string(e))
}

func (d *dataDir) unlock() error { return d.lock.Unlock() }

func (d *dataDir) group(name string) groupDir {
	return groupDir(filepath.Join(d.path, groupsFolder, name))
}

// startedGroups lists the groups that have a stream.
func (d *dataDir) startedGroups() []string {
	files, _ := fs.Glob(os.DirFS(d.path), groupsFolder+"/*/"+streamFile) // the pattern is valid
	for i, file := range files {
		files[i] = filepath.Base(filepath.Dir(file))
	}
	return files
}

// stream is what ties a group's folder to what it has made on its source and targets.
type stream struct {
	Version int          `json:"version"`
	ID      string       `json:"id"`
	Engine  event.Engine `json:"engine"`
	// Source names the source as it was first reached, with no secret.
	Source string `json:"source"`
	// Cluster names the cluster that shares the stream, if one does.
	Cluster string `json:"cluster,omitempty"`
	// Epoch and Holder are the claim with which this node last ran the group.
	Epoch  uint64 `json:"epoch,omitempty"`
	Holder string `json:"holder,omitempty"`
}

var streamIDPattern = regexp.MustCompile(`^[0-9a-f]{16}$`)

func newStreamID() string {
	var id [8]byte
	_, _ = rand.Read(id[:]) // never fails
	return hex.EncodeToString(id[:])
}

// groupDir is the path of one group's folder.
type groupDir string

func (g groupDir) join(name string) string { return filepath.Join(string(g), name) }

// lock takes an existing folder. It keeps a node and a teardown apart where they share the data directory.
func (g groupDir) lock() (*flock.Flock, error) {
	lock := flock.New(g.join(lockFile), flock.SetPermissions(0o600))
	locked, err := lock.TryLock()
	if err == nil && !locked {
		err = fmt.Errorf("%s is in use by another sqlsync process: stop that process, or take the group out of its config and run sqlsync reload", g)
	}
	return lock, err
}

// readStream returns the zero stream if the group has never touched its source.
func (g groupDir) readStream() (stream, error) {
	var s stream
	path := g.join(streamFile)
	content, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return s, nil
	} else if err != nil {
		return s, err
	}
	err = json.Unmarshal(content, &s)
	if s.Version > streamVersion {
		return s, fmt.Errorf("%s has format version %d, and this sqlsync reads version %d: run a newer sqlsync", path, s.Version, streamVersion)
	}
	if err != nil || s.Version != streamVersion || !streamIDPattern.MatchString(s.ID) {
		return s, g.lostStream("is damaged")
	}
	return s, nil
}

func (g groupDir) lostStream(how string) error {
	return fmt.Errorf("%s %s: restore it, or start afresh by deleting %s and removing the old stream with sqlsync teardown", g.join(streamFile), how, g)
}

// writeStream replaces the file whole, and makes it and the new folders above it durable.
func (g groupDir) writeStream(s stream) error {
	s.Version = streamVersion
	content, err := json.Marshal(s)
	if err == nil {
		err = replaceFile(g.join(streamFile), append(content, '\n'))
	}
	if err != nil {
		return err
	}
	// The folder that holds the data directory may be closed to this user, and is then not new.
	_ = syncFolder(g.join("../../.."))
	return errors.Join(syncFolder(string(g)), syncFolder(g.join("..")), syncFolder(g.join("../..")))
}

// remove takes the folder away in one step, so that a crash leaves all of it or none.
func (g groupDir) remove() error {
	trash := g.join("../../removed")
	if err := os.RemoveAll(trash); err != nil {
		return err
	}
	if err := os.Rename(string(g), trash); err != nil {
		return err
	}
	return errors.Join(syncFolder(g.join("..")), os.RemoveAll(trash))
}

// replaceFile writes a private file whole or not at all. The caller syncs its folder.
func replaceFile(path string, content []byte) error {
	file, err := os.OpenFile(path+".new", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}

func syncFolder(path string) error {
	folder, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}
