package fingerprint

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/maphash"
	"math/bits"
	"os"

	"github.com/dgraph-io/ristretto/v2/z"
)

const (
	offsetBits  = 40
	slotSize    = 8
	minSlots    = 1 << 12
	warmRecords = 64
)

// entry is the content of a slot: the top of a key's hash, whether the pass has seen the key, and
// the offset of the key's record.
type entry uint64

const (
	empty   entry = 0
	vacated entry = 1 // no record starts at this offset
	seenBit entry = 1 << offsetBits
	tagMask       = ^(seenBit<<1 - 1)
)

func (e entry) offset() int64 { return int64(e & (seenBit - 1)) }
func (e entry) live() bool    { return e > vacated }
func (e entry) seen() bool    { return e&seenBit != 0 }

// index is a hash table from keys to their records. It lies in a mapped file without a name, and
// is made anew from the log at each start.
type index struct {
	log   *log
	seed  maphash.Seed
	slots []byte
	// taken counts the slots that are not empty.
	taken, live, seen int
	// warm is the part of the log whose slots were last fetched. Their sum keeps those reads from being dropped.
	warm struct {
		from, to int64
		sum      entry
	}
}

// place is where a key is in the index, or would be.
type place struct {
	slot       int
	tag, entry entry
}

func newIndex(dir string, l *log, keys int) (*index, error) {
	size := slotSize * max(minSlots, 1<<bits.Len(uint(keys+keys/2)))
	file, err := os.CreateTemp(dir, "index")
	if err != nil {
		return nil, err
	}
	err = os.Remove(file.Name())
	// On a full disk, a write to a hole in a mapped file would end the process.
	zeros := make([]byte, min(size, 1<<20))
	for left := size; left > 0 && err == nil; left -= len(zeros) {
		_, err = file.Write(zeros)
	}
	x := &index{log: l, seed: maphash.MakeSeed()}
	if err == nil {
		x.slots, err = z.Mmap(file, true, int64(size))
	}
	if err = errors.Join(err, file.Close()); err != nil {
		return nil, errors.Join(err, x.close())
	}
	return x, nil
}

func (x *index) crowded() bool { return x.taken*slotSize >= len(x.slots)/4*3 }

func (x *index) at(slot int) entry { return entry(binary.NativeEndian.Uint64(x.slots[slot*slotSize:])) }

func (x *index) find(key []byte) place {
	hash, mask := maphash.Bytes(x.seed, key), len(x.slots)/slotSize-1
	for p := (place{slot: int(hash) & mask, tag: entry(hash) & tagMask}); ; p.slot = (p.slot + 1) & mask {
		if p.entry = x.at(p.slot); p.entry == empty {
			return p
		}
		if p.entry&tagMask == p.tag && p.entry.live() {
			if _, body, _ := x.log.read(p.entry.offset()); bytes.Equal(body[sumSize:], key) {
				return p
			}
		}
	}
}

// expect says that the keys from an offset on will be looked for in order. Their slots lie at random, and
// the processor waits for memory only once if it is asked for many together.
func (x *index) expect(offset int64) {
	if x.warm.from <= offset && offset < x.warm.to {
		return
	}
	x.warm.from = offset
	var room [warmRecords]int
	slots, mask := room[:0], len(x.slots)/slotSize-1
	for n := 0; n < warmRecords && offset < x.log.size(); n++ {
		k, body, next := x.log.read(offset)
		if offset = next; k == putRecord {
			slots = append(slots, int(maphash.Bytes(x.seed, body[sumSize:]))&mask)
		}
	}
	x.warm.to = offset
	for _, slot := range slots {
		x.warm.sum += x.at(slot)
	}
}

func (x *index) point(p place, offset int64, seen bool) {
	e := p.tag | entry(offset)
	if seen {
		e |= seenBit
	}
	x.set(p, e)
}

func (x *index) set(p place, e entry) {
	x.count(p.entry, -1)
	x.count(e, +1)
	binary.NativeEndian.PutUint64(x.slots[p.slot*slotSize:], uint64(e))
}

func (x *index) count(e entry, by int) {
	if e != empty {
		x.taken += by
	}
	if e.live() {
		x.live += by
	}
	if e.seen() {
		x.seen += by
	}
}

func (x *index) unsee() {
	for slot := 0; x.seen > 0; slot++ {
		if e := x.at(slot); e.seen() {
			x.set(place{slot: slot, entry: e}, e&^seenBit)
		}
	}
}

func (x *index) close() error {
	if x == nil {
		return nil
	}
	return unmap(&x.slots)
}
