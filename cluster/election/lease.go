// Package election holds the rules by which a group's members share a lease: who takes it and
// when, where a successor starts, who is the standby, and what the source may forget. The rules
// are functions of what a member knows. They use no clock, socket or disk.
package election

import (
	"time"

	"github.com/sqlsync-io/sqlsync/event"
)

const (
	// TTL is how long a lease lasts by the arbiter's clock.
	TTL = 2 * time.Second
	// Validity is how long its holder relies on a lease, from before it asked for it. What is
	// short of TTL allows for clocks that run at different rates.
	Validity = TTL - TTL/20
	// RenewEvery is how often the holder writes the lease.
	RenewEvery = TTL / 5
	// PollEvery is how often the other members read it.
	PollEvery = TTL / 10
)

// ID tells one process from all others, even from an earlier one of the same node.
type ID struct {
	Name     string `json:"name"`
	Instance string `json:"instance"`
}

// Lease is a group's row in the arbiter. The zero Lease stands for no row.
type Lease struct {
	// Revision rises with every write, which is a compare-and-set on it.
	Revision uint64 `json:"-"`
	Epoch    uint64 `json:"-"`
	// Holder is zero once the lease has been given up.
	Holder ID `json:"holder"`
	// Standby is the first in line to succeed the holder.
	Standby string `json:"standby"`
	Stream  string `json:"stream"`
	KeyID   string `json:"key_id"`
	// Started is set once capture has run. Until then Delivered, State and Record mean nothing.
	Started bool `json:"started"`
	// Released is the most that the source may have been told to forget or, where only the queue
	// counts positions, that anybody may have read. Chain then tells which blocks lead there.
	Released event.Position `json:"released"`
	Chain    uint64         `json:"chain,omitempty"`
	// Mirrored is how far Standby has acknowledged.
	Mirrored event.Position `json:"mirrored"`
	// Delivered has been passed by every listener, and State is the connector's there.
	Delivered event.Position `json:"delivered"`
	State     []byte         `json:"state"`
	// Rewinds counts those that Delivered allows for.
	Rewinds uint64 `json:"rewinds,omitempty"`
	// Record is the arbiter's name for the cursors and captured tables that go with this lease.
	Record string `json:"record"`
}

// Exists reports whether there is a row.
func (l Lease) Exists() bool { return l.Revision != 0 }

// vacant reports whether nobody holds the lease, not even a lapsed one.
func (l Lease) vacant() bool { return l.Holder == ID{} }

// Succeed returns the lease that a member writes to take over.
func Succeed(v View) Lease {
	l := v.Lease
	if !l.Exists() {
		// Without a cluster, a node releases all that it has queued.
		l.Stream, l.Released = v.Disk.Stream, v.Disk.Head
	}
	l.Holder, l.Epoch = v.Self, max(l.Epoch, v.Disk.Epoch)+1
	return l.WithStandby("")
}

// WithStandby names a standby, which has acknowledged nothing if it is new.
func (l Lease) WithStandby(name string) Lease {
	if name != l.Standby {
		l.Standby, l.Mirrored = name, 0
	}
	return l
}

// GiveUp returns the lease that its holder leaves to a successor, or with "" to anybody.
func (l Lease) GiveUp(successor string) Lease {
	l.Holder = ID{}
	return l.WithStandby(successor)
}

// Progress is how far the active has come.
type Progress struct {
	// Head is durable on the active's disk, and Mirrored on that of the lease's standby.
	Head, Mirrored event.Position
	// Delivered has been passed by every listener, and State is the connector's there.
	Delivered event.Position
	State     []byte
	// Rewinds counts the times that a listener was sent back, which alone lowers Delivered.
	Rewinds uint64
	// Shown is what may be read next, where only the queue counts positions.
	Shown event.Position
}

// Safe is how far the source may forget: all up to there is on two disks, or needs none.
func (p Progress) Safe() event.Position { return max(min(p.Head, p.Mirrored), p.Delivered) }

// Advance returns the lease that must be in the arbiter before p.Safe() is released. So a release
// that arrives late, from a holder that slept, is one that its successor has allowed for.
func Advance(l Lease, p Progress) Lease {
	if p.Delivered > l.Delivered || p.Rewinds != l.Rewinds || !l.Started {
		l.Delivered, l.State, l.Rewinds = p.Delivered, p.State, p.Rewinds
	}
	l.Started, l.Released, l.Mirrored = true, max(l.Released, p.Safe(), p.Shown), p.Mirrored
	return l
}
