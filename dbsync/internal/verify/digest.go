package verify

import (
	"hash/maphash"
	"sync"
)

// digest is 128 bits that stand for some bytes, or as a sum for a multiset of them. Unlike an
// exclusive or, a sum counts duplicates. The seeds are drawn anew by each process, so no pair of
// values collides twice.
type digest struct{ a, b uint64 }

var seedA, seedB = maphash.MakeSeed(), maphash.MakeSeed()

func digestOf(data []byte) digest {
	return digest{maphash.Bytes(seedA, data), maphash.Bytes(seedB, data)}
}

func (d digest) plus(other digest) digest { return digest{d.a + other.a, d.b + other.b} }

func (d digest) negated() digest { return digest{-d.a, -d.b} }

const bucketCount = 1 << 19

// bucketOf depends on a row's identity alone, so that neither side's order or collation matters.
func bucketOf(identity []byte) uint32 { return uint32(maphash.Bytes(seedA, identity) % bucketCount) }

// bucket holds the source's digests less the target's, and the number of rows of both.
type bucket struct {
	sum  digest
	rows int64
}

// tally is the buckets of one table.
type tally struct {
	mu      sync.Mutex
	buckets []bucket
}

// counter gathers one goroutine's rows, so that the lock and the misses of the cache are shared by many.
type counter struct {
	tally   *tally
	pending []counted
	rows    int64
}

type counted struct {
	sum    digest
	bucket uint32
}

func (c *counter) add(bucket uint32, sum digest) {
	if c.pending = append(c.pending, counted{sum, bucket}); len(c.pending) == 1024 {
		c.flush()
	}
}

func (c *counter) flush() {
	c.tally.mu.Lock()
	defer c.tally.mu.Unlock()
	for _, row := range c.pending {
		b := &c.tally.buckets[row.bucket]
		b.sum, b.rows = b.sum.plus(row.sum), b.rows+1
	}
	c.rows, c.pending = c.rows+int64(len(c.pending)), c.pending[:0]
}

// unequal returns the buckets that differ, in groups of about so many rows.
func (t *tally) unequal(most int64) (groups [][]uint32) {
	rows := most
	for i, b := range t.buckets {
		if b.sum == (digest{}) {
			continue
		}
		if rows >= most {
			groups, rows = append(groups, nil), 0
		}
		last := len(groups) - 1
		groups[last], rows = append(groups[last], uint32(i)), rows+b.rows
	}
	return groups
}
