package node

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"

	"github.com/sqlsync-io/sqlsync/internal/config"
	"github.com/sqlsync-io/sqlsync/source"
)

// Teardown removes streams from their sources and from one data directory, which it holds until Close.
type Teardown struct {
	dir *dataDir // nil if there is no data directory
	log *slog.Logger
}

// OpenTeardown takes the data directory, if it exists.
func OpenTeardown(dataDir string, log *slog.Logger) (t *Teardown, err error) {
	t = &Teardown{log: log}
	if _, err := os.Stat(filepath.Join(dataDir, groupsFolder)); errors.Is(err, fs.ErrNotExist) {
		return t, nil
	}
	t.dir, err = lockDataDir(dataDir)
	return t, err
}

// Close gives up the data directory.
func (t *Teardown) Close() error {
	if t.dir == nil {
		return nil
	}
	return t.dir.unlock()
}

// Groups lists the groups that have a stream in the data directory.
func (t *Teardown) Groups() []string {
	if t.dir == nil {
		return nil
	}
	return t.dir.startedGroups()
}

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

	db source.Database
}

// Plan finds what to remove for a group: the given stream, or else the data directory's. It changes nothing.
func (t *Teardown) Plan(ctx context.Context, group config.Group, streamID string) (*Removal, error) {
	if streamID != "" && !streamIDPattern.MatchString(streamID) {
		return nil, config.Place{}.Errorf("a stream's id has 16 hexadecimal digits, as teardown and status --json list it")
	}
	r := &Removal{Stream: streamID}
	var saved stream
	var err error
	if t.dir != nil {
		if saved, err = t.dir.group(group.Name).readStream(); err != nil {
			return nil, err
		}
		if saved.ID != "" && (streamID == "" || streamID == saved.ID) {
			r.Stream, r.Folder = saved.ID, string(t.dir.group(group.Name))
		}
	}
	id := r.Stream
	if id == "" {
		id = newStreamID() // a connector needs one, even to list the others
	}
	if r.db, err = newSource(group, id, false, t.log); err != nil {
		return nil, err
	}
	r.Source = r.db.DefaultID()
	if r.Found, err = r.db.Streams(ctx); err != nil {
		return nil, fmt.Errorf("source %s: %w", r.Source, err)
	}
	switch {
	case r.Stream == "" || slices.Contains(r.Found, r.Stream):
	case r.Folder == "":
		return nil, fmt.Errorf("%s holds nothing of stream %s: run teardown without --stream to list its streams", r.Source, r.Stream)
	case streamID == "" && saved.Source != r.Source:
		// Forgetting the stream now would leave its real source keeping a log for no one.
		return nil, fmt.Errorf("the data directory was made for another source (%s), and %s holds nothing of its stream: check the URL, or pass --stream %s if that source is gone",
			saved.Source, r.Source, r.Stream)
	}
	return r, nil
}

// Remove undoes what the stream did to its source, deletes its folder, and says what it did.
func (r *Removal) Remove(ctx context.Context) ([]string, error) {
	done, err := r.db.Teardown(ctx)
	if err != nil {
		return done, fmt.Errorf("source %s: %w", r.Source, err)
	}
	if r.Folder == "" {
		return done, nil
	}
	if err := groupDir(r.Folder).remove(); err != nil {
		return done, err
	}
	return append(done, "deleted "+r.Folder), nil
}
