package plan

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/sqlsync-io/sqlsync/event"
)

// rank only serves locality: any function of the key would be right.
func rank(kind event.Kind, data []byte) (n uint64) {
	if kind == event.KindInt {
		for _, digit := range data {
			n = n*10 + uint64(digit-'0')
		}
		return n
	}
	var prefix [8]byte
	copy(prefix[:], data)
	return binary.BigEndian.Uint64(prefix[:])
}

// sort orders entries, which are in the order of their writes, by rank, key and write.
func (f *Folder) sort(entries []entry) {
	f.sortByRank(entries)
	for len(entries) > 0 {
		n := 1
		for n < len(entries) && entries[n].rank == entries[0].rank {
			n++
		}
		if n > 1 {
			slices.SortFunc(entries[:n], func(a, b entry) int {
				return cmp.Or(bytes.Compare(f.key(a), f.key(b)), cmp.Compare(a.write, b.write))
			})
		}
		entries = entries[n:]
	}
}

// sortByRank is stable. It sorts many entries byte by byte, which is several times faster than
// comparing them, and the target waits meanwhile.
func (f *Folder) sortByRank(entries []entry) {
	byRank := func(a, b entry) int { return cmp.Compare(a.rank, b.rank) }
	const many = 64
	if slices.IsSortedFunc(entries, byRank) {
		return
	} else if len(entries) < many {
		slices.SortStableFunc(entries, byRank)
		return
	}
	var varying uint64
	for _, e := range entries {
		varying |= e.rank ^ entries[0].rank
	}
	f.spare = slices.Grow(f.spare[:0], len(entries))
	from, to := entries, f.spare[:len(entries)]
	for shift := 0; shift < 64; shift += 8 {
		if byte(varying>>shift) == 0 {
			continue
		}
		var places [256]int
		for _, e := range from {
			places[byte(e.rank>>shift)]++
		}
		start := 0
		for digit, count := range places {
			places[digit], start = start, start+count
		}
		for _, e := range from {
			place := &places[byte(e.rank>>shift)]
			to[*place] = e
			*place++
		}
		from, to = to, from
	}
	copy(entries, from)
}
