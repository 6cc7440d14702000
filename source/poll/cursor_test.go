package poll

import (
	"strconv"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/sqlsync-io/sqlsync/event"
)

func markOf(value int, seen time.Time) mark {
	return mark{Value: event.Row(nil).AppendString(event.Plain, strconv.Itoa(value)), Seen: seen}
}

func TestCursorFindsEveryRowThatCommitsWithinTheLookback(t *testing.T) {
	const lookback = 12
	type row struct {
		value, commits int
		found          bool
	}
	rapid.Check(t, func(t *rapid.T) {
		c, counter := cursor{Marks: []mark{{}}}, 1
		var rows []row
		traverse := func(now int) (from int) {
			if start := c.Marks[0].Value; start != nil {
				from, _ = strconv.Atoi(string(start.At(0).Data))
			}
			highest, at := 0, time.Unix(int64(now), 0)
			for i, r := range rows {
				if r.commits <= now && r.value >= from {
					rows[i].found, highest = true, max(highest, r.value)
				}
			}
			c.advance(at, markOf(highest, at), lookback*time.Second)
			return from
		}
		const end = 60
		for now := range end {
			counter += rapid.IntRange(0, 1).Draw(t, "rise")
			rows = append(rows, row{value: counter, commits: now + rapid.IntRange(0, lookback).Draw(t, "delay")})
			if rapid.Bool().Draw(t, "traverse") {
				traverse(now)
			}
			if len(c.Marks) > 8 {
				t.Fatalf("%d marks", len(c.Marks))
			}
		}
		traverse(end + lookback)
		for _, r := range rows {
			if !r.found {
				t.Fatalf("missed %+v", r)
			}
		}
		if traverse(end + 3*lookback); traverse(end+4*lookback) != counter {
			t.Fatalf("a quiet table is still read from %v", c.Marks[0])
		}
	})
}

func TestCursorLeavesACrowdOnlyAfterTheLookback(t *testing.T) {
	start := time.Now()
	c := cursor{Marks: []mark{markOf(1, start)}}
	for _, passed := range []time.Duration{time.Second, time.Minute, 2 * time.Minute} {
		highest := markOf(1, start.Add(passed))
		highest.Crowded = true
		if c.advance(start.Add(passed), highest, time.Minute); c.Marks[0].Closed != (passed > time.Minute) {
			t.Errorf("after %s: %+v", passed, c.Marks)
		}
	}
}
