package mirror

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/sqlsync-io/sqlsync/eventqueue"
	"github.com/sqlsync-io/sqlsync/internal/durable"
)

// dirs are the folders of a store. A new queue grows in draft, which a crash discards. Renaming
// it to ready decides that it replaces current.
type dirs struct{ current, draft, ready string }

func dirsOf(dir string) dirs {
	dir = filepath.Clean(dir)
	return dirs{dir, dir + ".draft", dir + ".ready"}
}

// settle leaves current as the only folder. After a failure or a crash it can be called again.
func (d dirs) settle() error {
	if err := os.RemoveAll(d.draft); err != nil {
		return err
	}
	if _, err := os.Stat(d.ready); errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	if err := durable.Rename(d.current, d.draft); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := durable.Rename(d.ready, d.current); err != nil {
		return err
	}
	return os.RemoveAll(d.draft)
}

// draft makes a new queue beside the current one.
func (s *Store) draft(at eventqueue.Place) (*eventqueue.Queue, error) {
	if err := os.RemoveAll(s.dirs.draft); err != nil {
		return nil, err
	}
	draft, err := eventqueue.Open(s.dirs.draft, s.options)
	if err != nil {
		return nil, err
	}
	if err := draft.StartAt(at); err != nil {
		return nil, errors.Join(err, s.discard(draft))
	}
	return draft, nil
}

func (s *Store) discard(draft *eventqueue.Queue) error {
	return errors.Join(draft.Close(), os.RemoveAll(s.dirs.draft))
}

// promote closes the draft, and makes it the current queue. The caller holds mu.
func (s *Store) promote(draft *eventqueue.Queue) error {
	if err := errors.Join(draft.RaiseEpoch(s.queue.Epoch()), draft.Close()); err != nil {
		return errors.Join(err, s.discard(draft))
	}
	_ = s.queue.Close() // it is dropped, or else recovered as after a crash
	if err := errors.Join(durable.Rename(s.dirs.draft, s.dirs.ready), s.open()); err != nil {
		return fmt.Errorf("replace the queue in %s: %w: check the disk and its free space", s.dirs.current, err)
	}
	return nil
}

// replace makes the current queue one without blocks. The caller holds mu.
func (s *Store) replace(at eventqueue.Place, record eventqueue.Record) error {
	draft, err := s.draft(at)
	if err != nil {
		return err
	}
	if err = draft.Adopt(record); err == nil {
		err = draft.Inherit(s.queue)
	}
	if err != nil {
		return errors.Join(err, s.discard(draft))
	}
	return s.promote(draft)
}
