package eventqueue

import (
	"context"
	"fmt"
	"maps"
	"time"
	"unicode/utf8"
)

// The limits of recovery points: how many a queue keeps, and the bytes of a name and a bookmark.
const (
	MaxRecoveryPoints    = 1000
	MaxRecoveryPointName = 128
	MaxRecoveryPoint     = 512
)

// pointInterval gathers the moves of all recovery points, since each save also goes to the arbiter.
const pointInterval = 250 * time.Millisecond

// RecoveryPoint returns the bookmark that is kept under a name.
func (q *Queue) RecoveryPoint(name string) (bookmark string, ok bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	bookmark, ok = q.record.Points[name]
	return bookmark, ok
}

// SetRecoveryPoint durably keeps a subscriber's bookmark, or with "" forgets it. Unlike a cursor,
// it holds nothing back.
func (q *Queue) SetRecoveryPoint(ctx context.Context, name, bookmark string) error {
	if name == "" || len(name) > MaxRecoveryPointName || len(bookmark) > MaxRecoveryPoint || !utf8.ValidString(name) || !utf8.ValidString(bookmark) {
		return fmt.Errorf("%w: give it a name of 1 to %d bytes and a bookmark of at most %d, both in UTF-8", ErrRecoveryPointLimit, MaxRecoveryPointName, MaxRecoveryPoint)
	}
	change := &pointChange{name: name, bookmark: bookmark}
	q.mu.Lock()
	q.pointChanges = append(q.pointChanges, change)
	old, due := q.record.Points[name], q.pointsSavedAt.Add(pointInterval)
	q.mu.Unlock()
	if old != "" && bookmark != "" && old != bookmark {
		time.Sleep(time.Until(due))
	}
	if q.savePointChanges(); change.err != nil {
		return change.err
	}
	return q.secure(ctx)
}

// pointChange waits to be saved together with all others that have come meanwhile.
type pointChange struct {
	name, bookmark string
	err            error // under saveMu
}

func (q *Queue) savePointChanges() {
	q.saveMu.Lock()
	defer q.saveMu.Unlock()
	q.mu.Lock()
	changes, old := q.pointChanges, q.record.Points
	if q.pointChanges = nil; len(changes) > 0 {
		q.pointsSavedAt = time.Now()
	}
	q.mu.Unlock()
	if len(changes) == 0 {
		return
	}
	points := map[string]string{}
	maps.Copy(points, old)
	for _, c := range changes {
		switch _, known := points[c.name]; {
		case c.bookmark == "":
			delete(points, c.name)
		case known || len(points) < MaxRecoveryPoints:
			points[c.name] = c.bookmark
		default:
			c.err = fmt.Errorf("%w: the group keeps %d already: delete those that are no longer used", ErrRecoveryPointLimit, len(points))
		}
	}
	if maps.Equal(points, old) {
		return
	}
	if err := q.revise(func(r *Record) { r.Points = points }); err != nil {
		for _, c := range changes {
			c.err = err
		}
	}
}
