package eventqueue

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/durable"
)

const parcelsDir = "parked"

// Parcel describes the file that holds a parked transaction, for all listeners that have parked it.
type Parcel struct {
	CommittedAt time.Time
	Events      uint64
	Bytes       int64
}

// Parcel returns that of a position, unless it has yet to be packed.
func (q *Queue) Parcel(position event.Position) (parcel Parcel, packed bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	parcel, packed = q.parcels[position]
	return parcel, packed
}

// Parcels returns the positions of all parcels, in order.
func (q *Queue) Parcels() []event.Position {
	q.mu.Lock()
	defer q.mu.Unlock()
	return slices.Sorted(maps.Keys(q.parcels))
}

// setParcel takes note of a file, or with nil of its end. The caller holds parcelMu.
func (q *Queue) setParcel(position event.Position, parcel *Parcel) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.parcelBytes -= q.parcels[position].Bytes
	if delete(q.parcels, position); parcel != nil {
		q.parcels[position], q.parcelBytes = *parcel, q.parcelBytes+parcel.Bytes
	}
}

func (q *Queue) parcelPath(position event.Position) string {
	return filepath.Join(q.dir, parcelsDir, Letter{Position: position}.ID())
}

// loadParcels reads the parcels' headers. A damaged one stays, and fails when it is read.
func (q *Queue) loadParcels() error {
	q.parcels = map[event.Position]Parcel{}
	dir := filepath.Join(q.dir, parcelsDir)
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, e := range entries {
		position, malformed := strconv.ParseUint(e.Name(), 10, 64)
		if malformed != nil { // a draft
			err = errors.Join(err, os.Remove(filepath.Join(dir, e.Name())))
			continue
		}
		r, failure := q.ReadParcel(event.Position(position))
		if _, locked := errors.AsType[*KeyError](failure); locked {
			return failure
		} else if failure != nil {
			q.setParcel(event.Position(position), &Parcel{})
			continue
		}
		r.Close()
		q.setParcel(event.Position(position), &r.parcel)
	}
	return err
}

// roomForParcels leaves half of the limit to the blocks, so that dead letters never stop capture.
func (q *Queue) roomForParcels() int64 {
	if q.options.MaxDisk == 0 {
		return math.MaxInt64
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.options.MaxDisk/2 - q.parcelBytes
}

// pack copies a letter's transaction out of the queue's blocks, unless it has a parcel. The
// caller holds parcelMu.
func (q *Queue) pack(ctx context.Context, letter Letter, room int64) error {
	if _, packed := q.Parcel(letter.Position); packed {
		return nil
	}
	r, err := q.ReadAll(letter.After)
	if err != nil {
		return err
	}
	defer r.Close()
	x := extractor{reader: r, letter: letter, builder: event.NewBlockBuilder(letter.After)}
	return q.writeParcel(letter.Position, func() (event.Block, error) {
		block, err := x.next()
		if room -= int64(block.Size()); err == nil && room < 0 {
			err = fmt.Errorf("%w: they may take half of max_queue_disk, which is %s: replay or discard some with sqlsync dead-letters, or raise it", ErrLettersFull, size(q.options.MaxDisk))
		}
		return block, cmp.Or(err, ctx.Err())
	})
}

// extractor makes blocks of one transaction alone. A source that is read again may join its
// changes into other transactions than before, so it takes all that overlap the letter.
type extractor struct {
	reader  *Reader
	letter  Letter
	decoder event.Decoder
	builder *event.BlockBuilder

	decoded, waiting []event.Event
	last             event.Position // of the last event taken
	readAll          bool
}

func (x *extractor) next() (event.Block, error) {
	for len(x.waiting) > 0 || !x.readAll {
		if len(x.waiting) == 0 {
			if err := x.read(); err != nil {
				return nil, err
			}
			continue
		}
		e := &x.waiting[0]
		at := e.Transaction.Position
		if x.last >= x.letter.Position && at > x.last {
			break
		}
		if at > x.letter.After {
			if x.last == 0 {
				x.builder.Begin(event.Transaction{Position: x.letter.Position, CommitMicros: e.Transaction.CommitMicros})
			}
			if x.last = at; !x.builder.Fits(e) {
				return x.builder.CutPiece(), nil
			}
			if err := x.builder.Add(e); err != nil {
				return nil, err
			}
		}
		x.waiting = x.waiting[1:]
	}
	if x.last == 0 {
		return nil, noTransaction(x.letter.Position)
	}
	x.builder.Commit()
	return x.builder.Cut(), nil
}

func (x *extractor) read() error {
	block, ok, err := x.reader.Next()
	if !ok {
		return cmp.Or(err, noTransaction(x.letter.Position))
	}
	x.decoded, err = x.decoder.Decode(block, x.decoded[:0])
	x.waiting, x.readAll = x.decoded, block.Through() >= x.letter.Position
	return err
}

// unpacked returns the letters whose transaction is, or will be, in the queue's blocks and nowhere
// else. The caller holds mu.
func (q *Queue) unpacked() (letters []Letter) {
	for _, letter := range q.record.Letters {
		if _, packed := q.parcels[letter.Position]; !packed && letter.After >= q.start().Reach {
			letters = append(letters, letter)
		}
	}
	return letters
}

// PackLetters makes the parcels for letters that were adopted from another queue, as far as the
// blocks are there. The queue does so by itself within about a second.
func (q *Queue) PackLetters() error {
	q.parcelMu.Lock()
	defer q.parcelMu.Unlock()
	return q.packLetters()
}

func (q *Queue) packLetters() (err error) {
	q.mu.Lock()
	letters, head := q.unpacked(), q.head.Mark.Reach
	q.mu.Unlock()
	for _, letter := range letters {
		if letter.Position <= head {
			err = cmp.Or(err, q.pack(context.Background(), letter, math.MaxInt64))
		}
	}
	return err
}

// sweepParcels removes those that no letter names. The caller holds parcelMu.
func (q *Queue) sweepParcels() (err error) {
	q.mu.Lock()
	unused := maps.Clone(q.parcels)
	for _, letter := range q.record.Letters {
		delete(unused, letter.Position)
	}
	q.mu.Unlock()
	for position := range unused {
		if failure := os.RemoveAll(q.parcelPath(position)); failure != nil {
			err = failure
			continue
		}
		q.setParcel(position, nil)
	}
	return err
}

// tidyParcels leaves its work to the next time while a transaction is being parked.
func (q *Queue) tidyParcels() error {
	if !q.parcelMu.TryLock() {
		return nil
	}
	defer q.parcelMu.Unlock()
	return errors.Join(q.packLetters(), q.sweepParcels())
}

// StoreParcel durably keeps the parcel of an adopted letter. It calls next for each block of
// another queue's parcel, until one does not continue.
func (q *Queue) StoreParcel(position event.Position, next func() (event.Block, error)) error {
	q.parcelMu.Lock()
	defer q.parcelMu.Unlock()
	return q.writeParcel(position, next)
}

// Inherit takes the parcels of adopted letters from the queue that this one is to replace. That
// must lie on the same disk, and have the same options.
func (q *Queue) Inherit(old *Queue) error {
	if err := old.PackLetters(); err != nil {
		q.options.Log.Warn("a dead letter cannot be read from the old queue", "error", err)
	}
	q.parcelMu.Lock()
	defer q.parcelMu.Unlock()
	old.parcelMu.Lock()
	defer old.parcelMu.Unlock()
	dir := filepath.Join(q.dir, parcelsDir)
	if err := makePrivateDir(dir); err != nil {
		return err
	}
	for _, letter := range q.Record().Letters {
		parcel, has := old.Parcel(letter.Position)
		if _, inherited := q.Parcel(letter.Position); !has || inherited {
			continue
		}
		if err := os.Link(old.parcelPath(letter.Position), q.parcelPath(letter.Position)); err != nil {
			return err
		}
		q.setParcel(letter.Position, &parcel)
	}
	return durable.SyncFolder(dir)
}

func (q *Queue) rekeyParcels() error {
	for _, position := range q.Parcels() {
		r, err := q.ReadParcel(position)
		if err == nil {
			if !q.disk.keys.wouldChoose(r.box.label) {
				err = q.writeParcel(position, func() (event.Block, error) {
					block, _, err := r.Next()
					return block, err
				})
			}
			r.Close()
		}
		if errors.Is(err, errDamagedLetter) {
			q.options.Log.Warn(err.Error()) // it can be discarded only once the queue is open
		} else if err != nil {
			return err
		}
	}
	return nil
}
