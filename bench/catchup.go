package main

import (
	"slices"
	"time"
)

// marker gets its only row at the end of a backlog, which tells when a peer has caught up.
var marker = table{"marker", []string{"id"}}

const (
	createMarker = "CREATE TABLE marker (id int PRIMARY KEY)"
	markerPoll   = 10 * time.Millisecond
)

// catchUp is a race between sqlsync and a native replica through one backlog.
type catchUp struct {
	tables  []table
	source  *database // loaded, and with the marker table
	replica *database // equal to the source, and paused
	resume  func()    // returns when the replica's clock should start
	backlog func()
}

func (c catchUp) run(t *trial) []result {
	tables := append(slices.Clone(c.tables), marker)
	before := c.source.digest(tables...)
	target := t.target(c.source.Engine)
	t.syncOnce(c.source, target)
	for name, d := range map[string]*database{"native": c.replica, "sqlsync": target} {
		if d.Engine.IsPostgres() {
			d.exec("VACUUM (FREEZE, ANALYZE)")
		}
		t.requireEqual(name, d.digest(tables...), before)
	}

	c.backlog()
	c.source.exec("INSERT INTO marker VALUES (1)")
	for _, d := range []*database{c.source, c.replica, target} {
		d.settle(tables...)
	}

	c.resume()
	native := timed(func() { c.replica.awaitRow(marker.name, markerPoll) })
	replicated := c.replica.digest(tables...)
	c.replica.retire()

	target.settle(tables...)
	used := t.syncOnce(c.source, target)

	// Reading the source prunes its pages, which lengthens its log, so this waits for both timings.
	after := c.source.digest(tables...)
	t.requireEqual("native", replicated, after)
	t.requireEqual("sqlsync", target.digest(tables...), after)
	return []result{{sqlsync: used, peer: "native", peerElapsed: native}}
}
