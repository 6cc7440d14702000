package dispatch

import (
	"testing"
	"time"
)

func TestTimeLeftFollowsTheRecentSpeedOfFreshRows(t *testing.T) {
	var p pacer
	var c CopyProgress
	now := time.Now()
	step := func(next CopyProgress) {
		now = now.Add(time.Second)
		p.note(c, next, now)
		c = next
	}
	run := func(seconds int, speed int64) {
		for range seconds {
			next := c
			next.Rows += speed
			step(next)
		}
	}
	step(CopyProgress{Tables: 1, EstimatedRows: 1_000_000})
	step(CopyProgress{Tables: 1, EstimatedRows: 1_000_000, Rows: 501_000, Table: []TableProgress{{ResumedRows: 500_000}}})
	run(9, 1000)
	if got := p.pace(c, now); got != (Pace{RowsPerSecond: 1000, Left: 490 * time.Second}) {
		t.Errorf("after a resumed start: %+v", got)
	}
	run(100, 100)
	if got := p.pace(c, now); got != (Pace{RowsPerSecond: 100, Left: 4800 * time.Second}) {
		t.Errorf("after slowing down: %+v", got)
	}
	run(1, 600_000)
	if got := p.pace(c, now.Add(time.Minute)); got.Left != 0 || got.Idle != time.Minute {
		t.Errorf("past the estimate: %+v", got)
	}
	if c.TablesDone++; p.pace(c, now.Add(time.Hour)) != (Pace{}) {
		t.Error("a finished copy has a pace")
	}
}
