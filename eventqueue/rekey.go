package eventqueue

import (
	"errors"
	"fmt"
	"slices"
)

// rekeyBatch is about how much of a segment is rewritten at once.
const rekeyBatch = 4 << 20

// rekey rewrites what is not encrypted as the options say. Each part is replaced atomically, so
// after a crash it goes on where it was. It runs while the queue opens, when all is sealed.
func (q *Queue) rekey() error {
	keys := q.disk.keys
	outdated := func(s *segment) bool { return !keys.wouldChoose(s.box.label) }
	if slices.ContainsFunc(q.segments, outdated) {
		q.options.Log.Info("rewriting the queue, because its encryption or its key has changed", "size", size(q.Stats().DiskBytes))
	}
	for place, s := range q.segments {
		if outdated(s) {
			if err := q.rewriteSegment(place); err != nil {
				return fmt.Errorf("change the queue's encryption: %w", err)
			}
		}
	}
	if err := q.rekeyParcels(); err != nil {
		return fmt.Errorf("change the encryption of a dead letter: %w", err)
	}
	return errors.Join(rekeyFile[savedCursors](q.disk, cursorsFile), rekeyFile[savedLetters](q.disk, lettersFile), rekeyFile[manifest](q.disk, manifestFile))
}

func rekeyFile[T any](d disk, name string) error {
	label, _, err := d.read(name)
	if err != nil || d.keys.wouldChoose(label) {
		return err
	}
	content, err := loadFile[T](d, name)
	if err != nil {
		return err
	}
	return saveFile(d, name, content)
}

func (q *Queue) rewriteSegment(place int) error {
	old := q.segments[place]
	if err := q.disk.needFree(old.bytes.Load()); err != nil {
		return err
	}
	s, err := q.newSegment(old.start)
	if err != nil {
		return err
	}
	s.writtenAt = old.writtenAt
	if err := errors.Join(copyBlocks(s, old, q.end(place)), s.seal()); err != nil {
		return errors.Join(err, s.remove(), old.release())
	}
	segments := slices.Clone(q.segments)
	segments[place] = s
	if err := q.setSegments(segments); err != nil {
		return errors.Join(err, old.release())
	}
	return old.remove()
}

func copyBlocks(to, from *segment, end mark) error {
	var batch []placedBlock
	for at, bytes := from.start, 0; at.Blocks < end.Blocks; {
		e, err := from.entry(at.Blocks)
		if err != nil {
			return err
		}
		read, err := from.block(at)
		if err != nil {
			return err
		}
		batch, bytes = append(batch, placedBlock{at, e.from.State, read.block}), bytes+read.block.Size()
		if at = at.past(read.block); bytes >= rekeyBatch || at.Blocks == end.Blocks {
			if err := to.write(batch, commit{}); err != nil { // the head of a sealed segment is never read
				return err
			}
			batch, bytes = nil, 0
		}
	}
	return nil
}
