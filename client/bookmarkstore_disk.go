package client

import "github.com/sqlsync-io/sqlsync/event"

// DiskBookmarkStore is a BookmarkStore in a file. A mark outlasts the process at once, and the
// machine within about a second.
type DiskBookmarkStore struct {
	MemoryBookmarkStore
	journal *journal
}

// OpenDiskBookmarkStore opens or makes a store for one group, which only one process can have open.
func OpenDiskBookmarkStore(path string) (_ *DiskBookmarkStore, err error) {
	d := new(DiskBookmarkStore)
	if d.journal, err = openJournal(path, "bookmark store", d.replay, d.snapshot); err != nil {
		return nil, err
	}
	d.log = func(kind, name string, b event.Bookmark) error {
		return d.journal.append(record{kind, name, b.String()})
	}
	return d, nil
}

func (d *DiskBookmarkStore) replay(r record) bool {
	if len(r) != 3 {
		return false
	}
	b, err := event.ParseBookmark(r[2])
	switch t := d.trail(r[1]); r[0] {
	case movesPoint:
		t.point, t.hasPoint = b, true
	case marksBeyond:
		t.states[b] = recovered
	case resetsTrail:
		delete(d.trails, r[1])
	default:
		return false
	}
	return err == nil
}

func (d *DiskBookmarkStore) snapshot(write func(record)) {
	for name, t := range d.trails {
		if t.prune(); t.hasPoint {
			write(record{movesPoint, name, t.point.String()})
		}
		for b, state := range t.states {
			if state != inHand {
				write(record{marksBeyond, name, b.String()})
			}
		}
	}
}

// Sync makes the marks durable. A subscription calls it about once a second.
func (d *DiskBookmarkStore) Sync() error { return d.journal.sync() }

// Close syncs and unlocks the file. Calling it again is harmless.
func (d *DiskBookmarkStore) Close() error { return d.journal.close() }
