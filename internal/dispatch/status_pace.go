package dispatch

import "time"

// paceWindow is the least stretch of a long copy from which its speed is taken.
const paceWindow = 30 * time.Second

// Pace is how fast an unfinished copy goes.
type Pace struct {
	RowsPerSecond float64
	// Left is zero unless the source's estimate of the rows is still ahead.
	Left time.Duration
	// Idle is the time since it last got further.
	Idle time.Duration
}

// pacer follows the progress of copies.
type pacer struct {
	// The speed is measured from older, which newer replaces in time.
	older, newer milestone
	movedAt      time.Time
}

type milestone struct {
	at   time.Time
	rows int64
}

func (c CopyProgress) differs(from CopyProgress) bool {
	return c.Rows != from.Rows || c.TablesDone != from.TablesDone || c.Tables != from.Tables || c.EstimatedRows != from.EstimatedRows
}

// freshRows leaves out those of earlier attempts, which took no time.
func (c CopyProgress) freshRows() int64 {
	rows := c.Rows
	for _, t := range c.Table {
		rows -= t.ResumedRows
	}
	return rows
}

func (p *pacer) note(before, after CopyProgress, now time.Time) {
	p.movedAt = now
	here := milestone{now, after.freshRows()}
	switch {
	case after.Tables != before.Tables || after.EstimatedRows != before.EstimatedRows || after.Rows < before.Rows:
		p.older, p.newer = here, here
	case now.Sub(p.newer.at) >= paceWindow:
		p.older, p.newer = p.newer, here
	}
}

func (p *pacer) pace(c CopyProgress, now time.Time) (pace Pace) {
	if c.TablesDone >= c.Tables {
		return pace
	}
	pace.Idle = now.Sub(p.movedAt)
	if rows, elapsed := c.freshRows()-p.older.rows, now.Sub(p.older.at).Seconds(); rows > 0 && elapsed > 0 {
		const longest = 365 * 24 * time.Hour
		pace.RowsPerSecond = float64(rows) / elapsed
		left := float64(max(c.EstimatedRows-c.Rows, 0)) / pace.RowsPerSecond
		pace.Left = time.Duration(min(left, longest.Seconds()) * float64(time.Second))
	}
	return pace
}
