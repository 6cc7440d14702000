package eventqueue

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/dgraph-io/badger/v4"
)

const manifestFile = "segments"

// manifest lists the segments. One is listed after it is made, and unlisted before it is removed.
type manifest struct {
	Segments []listedSegment
	// Head holds unless the last segment is unsealed, and has a later one.
	Head      commit
	TrimmedAt time.Time
}

type listedSegment struct {
	ID        uint64
	Start     mark
	Sealed    bool
	Bytes     int64
	Checksum  uint32
	Label     []byte // of its box
	WrittenAt time.Time
}

// setSegments saves and adopts a row of segments. The caller holds writeMu.
func (q *Queue) setSegments(segments []*segment) error {
	m := manifest{Head: q.head, TrimmedAt: q.trimmedAt}
	for _, s := range segments {
		m.Segments = append(m.Segments, listedSegment{s.id, s.start, s.sealed, s.bytes.Load(), s.checksum, s.box.label, s.writtenAt})
	}
	if err := saveFile(q.disk, manifestFile, m); err != nil {
		return err
	}
	if !slices.Contains(segments, q.active) {
		q.active = nil
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	q.segments = slices.Clone(segments)
	return nil
}

// load reads the directory, and recovers from a crash.
func (q *Queue) load() error {
	entries, err := os.ReadDir(q.dir)
	if err != nil {
		return err
	}
	unlisted, isNew := map[string]bool{}, true
	for _, e := range entries {
		if strings.HasSuffix(e.Name(), segmentSuffix) {
			unlisted[filepath.Join(q.dir, e.Name())] = true
		}
		isNew = isNew && e.Name() != manifestFile && len(unlisted) == 0
	}
	if isNew {
		if err := q.create(); err != nil {
			return err
		}
	}
	m, err := loadFile[manifest](q.disk, manifestFile)
	if err != nil {
		return err
	}
	q.head, q.trimmedAt = m.Head, m.TrimmedAt
	for _, listed := range m.Segments {
		s := q.segmentAt(listed.ID, listed.Start)
		s.sealed, s.checksum, s.writtenAt = listed.Sealed, listed.Checksum, listed.WrittenAt
		if s.box, err = q.disk.keys.box(listed.Label, s.dir); err != nil {
			return err
		}
		s.bytes.Store(listed.Bytes)
		if !unlisted[s.dir] {
			return &DamagedError{s.dir, errors.New("the segment is missing")}
		}
		delete(unlisted, s.dir)
		q.segments, q.nextSegment = append(q.segments, s), max(q.nextSegment, s.id+1)
		if !s.sealed {
			q.active, s.writtenAt = s, time.Now()
		}
	}
	written, err := q.loadRecord()
	if err == nil {
		err = q.loadParcels()
	}
	if err != nil {
		return err
	}
	if err := q.recoverHead(written); err != nil {
		return err
	}
	for dir := range unlisted {
		if err := os.RemoveAll(dir); err != nil {
			return err
		}
	}
	if err := q.sealAtHead(); err != nil {
		return err
	}
	if err := q.rekey(); err != nil {
		return err
	}
	return q.disk.keepReserve()
}

// create writes the files of a new queue. The manifest comes last, and marks it as complete.
func (q *Queue) create() error {
	if saved, err := loadFile[savedCursors](q.disk, cursorsFile); err == nil && (saved.Blocks > 0 || len(saved.Cursors) > 0) {
		return &DamagedError{filepath.Join(q.dir, manifestFile), os.ErrNotExist}
	}
	if err := errors.Join(saveFile(q.disk, cursorsFile, savedCursors{}), saveFile(q.disk, lettersFile, savedLetters{})); err != nil {
		return err
	}
	return q.setSegments(nil)
}

// recoverHead finds the head in a segment that was left unsealed. Badger silently cuts off a
// damaged log, so the head is compared with a number of blocks that are known to have been written.
func (q *Queue) recoverHead(written uint64) (err error) {
	place := q.dir
	if s := q.active; s != nil {
		place = s.dir
		if err := q.disk.needRoom(); err != nil {
			return err
		}
		if _, err := os.Stat(filepath.Join(s.dir, badger.ManifestFilename)); err != nil {
			return damagedIfMissing(s.dir, err) // or Badger would start an empty database
		}
		q.head, err = s.head(q.head)
		if err := errors.Join(err, s.seal()); err != nil {
			return err
		}
	}
	if q.head.Mark.Blocks < written {
		return &DamagedError{place, fmt.Errorf("it ends at block %d, but %d were written", q.head.Mark.Blocks, written)}
	}
	return nil
}

// sealAtHead ends the row of segments at the head, so that the next block starts a new one.
// The caller holds writeMu.
func (q *Queue) sealAtHead() error {
	all, kept := q.segments, len(q.segments)
	for kept > 0 && all[kept-1].start.Blocks >= q.head.Mark.Blocks {
		kept--
	}
	if q.active != nil || kept < len(all) {
		if err := q.sealActive(); err != nil {
			return err
		}
		if err := q.setSegments(all[:kept]); err != nil {
			return err
		}
	}
	q.active, q.tail, q.tailBytes = nil, q.head.Mark, 0
	q.mu.Lock()
	q.recent.dropFrom(q.tail.Blocks)
	q.mu.Unlock()
	return removeSegments(all[kept:])
}

func (q *Queue) sealActive() error {
	if q.active == nil {
		return nil
	}
	if err := q.disk.needRoom(); err != nil {
		return err
	}
	if err := q.active.seal(); err != nil {
		q.active.fault.record(err)
		return err
	}
	return nil
}

// startSegment seals the active segment, and starts another at the tail. The caller holds writeMu.
func (q *Queue) startSegment() error {
	if err := q.sealActive(); err != nil {
		return err
	}
	s, err := q.newSegment(q.tail)
	if err != nil {
		return err
	}
	if err := q.setSegments(append(slices.Clip(q.segments), s)); err != nil {
		return errors.Join(err, s.retire(ErrTrimmed)) // it may be listed; if not, Open removes it
	}
	q.active = s
	return nil
}

// newSegment makes one that is open, and not yet listed. The caller holds writeMu.
func (q *Queue) newSegment(start mark) (s *segment, err error) {
	s = q.segmentAt(q.nextSegment, start)
	q.nextSegment++
	if s.box, err = q.disk.keys.newBox(); err != nil {
		return nil, err
	}
	if err := makePrivateDir(s.dir); err != nil {
		return nil, err
	}
	if err = s.open(); err == nil {
		err = s.syncNewFiles()
	}
	if err != nil {
		return nil, errors.Join(err, s.remove())
	}
	return s, nil
}

func removeSegments(segments []*segment) (err error) {
	for _, s := range segments {
		err = errors.Join(err, s.remove())
	}
	return err
}
