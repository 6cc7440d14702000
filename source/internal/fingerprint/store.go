// Package fingerprint keeps, on disk, a checksum for the key of each row that has been sent.
//
// A store is a log that only grows. Its caller saves a Mark with the events that it covers, and
// opens the store at the last Mark that was saved. So the store is never ahead of those events,
// nor behind them, whatever a crash has left in the file.
package fingerprint

import (
	"bytes"
	"encoding/binary"
	"errors"
	"os"
	"path/filepath"
)

const (
	suffix  = ".fingerprints"
	sumSize = 8
	// slack is how much of a log may be outdated, however little of it is not.
	slack = 1 << 20
	// longRun is the size from which a run of seen records is taken to go on.
	longRun = 512
)

// ErrLost is returned for a Mark that the folder cannot go back to.
var ErrLost = errors.New("the fingerprints of the rows that were sent are lost")

// Mark names the content of a store at one moment.
type Mark struct {
	File string `json:"file"`
	Size int64  `json:"size"`
	Sum  uint32 `json:"sum"`
}

// Note names a text that the caller keeps in the store.
type Note byte

// Store is for one goroutine. After an error it can only be closed.
type Store struct {
	dir   string
	log   *log
	index *index
	notes map[Note][]byte
	// liveBytes is the size of the records that the index points to.
	liveBytes int64
	// began is the offset at which the pass began, or zero between passes. Later records are seen.
	began int64
	// run holds seen records that follow each other, and that the log does not yet tell of.
	run struct{ from, to int64 }
}

// Open returns the store as it was at a Mark, or for the zero Mark a new one.
func Open(dir string, at Mark) (s *Store, err error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	s = &Store{dir: dir, notes: map[Note][]byte{}}
	if at == (Mark{}) {
		s.log, err = createLog(dir)
	} else {
		s.log, err = openLog(dir, at)
	}
	if err != nil {
		return nil, err
	}
	if err := s.reindex(s.survey()); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// survey reads the notes and the start of the pass, and returns a bound on the number of keys.
func (s *Store) survey() (keys int) {
	for offset := firstRecord; offset < s.log.size(); {
		k, body, next := s.log.read(offset)
		switch k {
		case putRecord:
			keys++
		case beginRecord:
			s.began = offset
		case endRecord:
			s.began = 0
		case noteRecord:
			s.notes[Note(body[0])] = append(s.notes[Note(body[0])][:0], body[1:]...)
		}
		offset = next
	}
	return keys
}

// reindex replays the log into an index with room for so many keys.
func (s *Store) reindex(keys int) (err error) {
	if err := errors.Join(s.endRun(), s.index.close()); err != nil {
		return err
	}
	if s.index, err = newIndex(s.dir, s.log, keys); err != nil {
		return err
	}
	s.liveBytes = 0
	for offset := firstRecord; offset < s.log.size(); {
		s.index.expect(offset)
		k, body, next := s.log.read(offset)
		switch inPass := s.InPass() && offset > s.began; {
		case s.index.crowded():
			return s.reindex(2 * s.index.taken)
		case k == putRecord:
			s.point(s.index.find(body[sumSize:]), len(body)-sumSize, offset, inPass)
		case k == deleteRecord:
			s.vacate(s.index.find(body), len(body))
		case k == seenRecord && inPass:
			from, width := binary.Uvarint(body)
			to, _ := binary.Uvarint(body[width:])
			_ = s.eachLive(int64(from), int64(to), func(p place, _ []byte) error { // this visit cannot fail
				s.index.point(p, p.entry.offset(), true)
				return nil
			})
		}
		offset = next
	}
	return nil
}

// eachLive visits those records between two offsets that the index points to.
func (s *Store) eachLive(from, to int64, visit func(p place, body []byte) error) error {
	for from < to {
		s.index.expect(from)
		k, body, next := s.log.read(from)
		if k == putRecord {
			if p := s.index.find(body[sumSize:]); p.entry.offset() == from {
				if err := visit(p, body); err != nil {
					return err
				}
			}
		}
		from = next
	}
	return nil
}

func recordSize(keySize int) int64 { return int64(2 + sumSize + keySize) }

func (s *Store) point(p place, keySize int, offset int64, seen bool) {
	if !p.entry.live() {
		s.liveBytes += recordSize(keySize)
	}
	s.index.point(p, offset, seen)
}

func (s *Store) vacate(p place, keySize int) {
	if p.entry.live() {
		s.liveBytes -= recordSize(keySize)
		s.index.set(p, vacated)
	}
}

// Earlier is what a store knew of a key.
type Earlier struct {
	Known bool
	Sum   uint64
	// Seen is set if the key was put in this pass.
	Seen bool
}

// Get changes nothing.
func (s *Store) Get(key []byte) Earlier {
	was, _ := s.describe(s.index.find(key))
	return was
}

func (s *Store) describe(p place) (was Earlier, next int64) {
	if !p.entry.live() {
		return was, 0
	}
	_, body, next := s.log.read(p.entry.offset())
	return Earlier{Known: true, Sum: binary.LittleEndian.Uint64(body), Seen: p.entry.seen()}, next
}

// Put sets a key's fingerprint. In a pass, the key has then been seen.
func (s *Store) Put(key []byte, sum uint64) (Earlier, error) {
	p := s.index.find(key)
	was, next := s.describe(p)
	if was.Known && was.Sum == sum {
		if was.Seen || !s.InPass() {
			return was, nil
		}
		return was, s.see(p, next)
	}
	var head [sumSize]byte
	offset, err := s.log.append(putRecord, binary.LittleEndian.AppendUint64(head[:0], sum), key)
	if err != nil {
		return was, err
	}
	if s.point(p, len(key), offset, s.InPass()); s.index.crowded() {
		return was, s.reindex(2 * s.index.live)
	}
	return was, nil
}

// see logs little, since a pass mostly meets the rows in the order of the first.
func (s *Store) see(p place, next int64) (err error) {
	offset := p.entry.offset()
	if s.index.point(p, offset, true); offset != s.run.to {
		err = s.endRun()
		s.run.from = offset
	}
	if s.run.to = next; next-s.run.from > longRun {
		s.index.expect(next)
	}
	return err
}

func (s *Store) endRun() error {
	if s.run.from == s.run.to {
		return nil
	}
	var room [2 * binary.MaxVarintLen64]byte
	body := binary.AppendUvarint(binary.AppendUvarint(room[:0], uint64(s.run.from)), uint64(s.run.to))
	s.run.from = s.run.to
	_, err := s.log.append(seenRecord, body, nil)
	return err
}

// Delete forgets a key, and reports whether it was known.
func (s *Store) Delete(key []byte) (bool, error) {
	p := s.index.find(key)
	if !p.entry.live() {
		return false, nil
	}
	s.vacate(p, len(key))
	_, err := s.log.append(deleteRecord, nil, key)
	return true, err
}

// InPass reports whether a pass has begun, perhaps before the store was opened, and not ended.
func (s *Store) InPass() bool { return s.began != 0 }

// BeginPass makes all keys unseen.
func (s *Store) BeginPass() (err error) {
	s.index.unsee()
	s.run.from = s.run.to
	s.began, err = s.log.append(beginRecord, nil, nil)
	return err
}

// EndPass visits each key that the pass has not seen. The visit may delete keys, and put known ones.
func (s *Store) EndPass(unseen func(key []byte) error) (err error) {
	if s.index.seen < s.index.live {
		var key []byte
		err = s.eachLive(firstRecord, s.began, func(p place, body []byte) error {
			if p.entry.seen() {
				return nil
			}
			key = append(key[:0], body[sumSize:]...)
			return unseen(key)
		})
	}
	if err != nil {
		return err
	}
	s.index.unsee()
	s.began, s.run.from = 0, s.run.to
	_, err = s.log.append(endRecord, nil, nil)
	return err
}

// Note returns what SetNote was last given. It must not be changed.
func (s *Store) Note(name Note) []byte { return s.notes[name] }

// SetNote keeps a text with the fingerprints.
func (s *Store) SetNote(name Note, text []byte) error {
	if bytes.Equal(s.notes[name], text) {
		return nil
	}
	s.notes[name] = bytes.Clone(text)
	_, err := s.log.append(noteRecord, []byte{byte(name)}, text)
	return err
}

// Sync makes the store durable as it is now.
func (s *Store) Sync() (Mark, error) {
	if err := s.endRun(); err != nil {
		return Mark{}, err
	}
	return s.log.sync()
}

// Bloated reports whether Compact can be called, and would at least halve the log.
func (s *Store) Bloated() bool {
	needed := s.liveBytes
	for _, text := range s.notes {
		needed += int64(len(text))
	}
	return !s.InPass() && s.log.size() > 2*needed+slack
}

// Compact moves the store to a new file. Earlier Marks stay valid until Prune.
func (s *Store) Compact() error {
	compact, err := createLog(s.dir)
	if err != nil {
		return err
	}
	err = s.eachLive(firstRecord, s.log.size(), func(_ place, body []byte) error {
		_, err := compact.append(putRecord, nil, body)
		return err
	})
	for name, text := range s.notes {
		if err == nil {
			_, err = compact.append(noteRecord, []byte{byte(name)}, text)
		}
	}
	err, s.log = errors.Join(err, s.log.close()), compact
	if err != nil {
		return err
	}
	return s.reindex(s.index.live)
}

// Prune removes all other files. The caller has saved a Mark of this one.
func (s *Store) Prune() error {
	entries, err := os.ReadDir(s.dir)
	for _, e := range entries {
		if e.Name() != s.log.name() {
			err = errors.Join(err, os.Remove(filepath.Join(s.dir, e.Name())))
		}
	}
	return err
}

// Close forgets what Sync has not covered.
func (s *Store) Close() error { return errors.Join(s.index.close(), s.log.close()) }
