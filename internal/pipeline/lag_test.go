package pipeline

import (
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/source"
)

var noon = time.Date(2027, 1, 1, 12, 0, 0, 0, time.UTC)

func second(n int) time.Time { return noon.Add(time.Duration(n) * time.Second) }

// Whatever source and capture do, and though neither reports a failure, the lag is at most a few
// seconds short of the truth, and it is zero once all is captured and the source answers.
func TestLagIsNeverFarBelowTheTruth(t *testing.T) {
	for seed := range uint64(40) {
		random := rand.New(rand.NewPCG(seed, 0))
		lag := newCaptureLag(noon)
		var commits []time.Time
		point := capturePoint{flowing: true}
		var writing, stuck, mute bool
		for now := 1; now < 8000; now++ {
			if random.IntN(1+int(seed)*100) == 0 {
				writing, stuck, mute = random.IntN(3) > 0, random.IntN(2) == 0, random.IntN(4) == 0
			}
			if point.at = second(now); writing {
				commits = append(commits, point.at)
			}
			if reached := min(int(point.position)+random.IntN(5), len(commits)); !stuck && reached > 0 {
				point.position, point.commit = event.Position(reached), commits[reached-1]
			}
			answered := !mute && now%2 == 0
			if answered {
				lag.sounded(point, source.Level{End: event.Position(len(commits)), UnreadBytes: 1}, point.at)
			}
			var truth time.Duration
			if int(point.position) < len(commits) {
				truth = point.at.Sub(commits[point.position])
			}
			got, _ := lag.read(point)
			blind := point.at.Sub(lag.answeredAt) > staleAfter
			if len(lag.ahead) > maxSoundings || answered && int(point.position) == len(commits) && got != 0 || blind && got == 0 {
				t.Fatalf("seed %d, second %d: the lag is %s, and shows as %s", seed, now, truth, got)
			}
			if got < truth-2*staleAfter {
				t.Fatalf("seed %d, second %d: the lag is %s, and shows as only %s", seed, now, truth, got)
			}
		}
	}
}

func TestABacklogFromBeforeTheStartShowsItsAge(t *testing.T) {
	lag := newCaptureLag(noon)
	lag.sounded(capturePoint{at: second(1)}, source.Level{End: 100, UnreadBytes: 5000}, second(1))
	got, bytes := lag.read(capturePoint{at: second(2), position: 10, commit: second(-3598), flowing: true})
	if got != time.Hour || bytes != 5000 {
		t.Errorf("got %s and %d bytes", got, bytes)
	}
}

func TestLogOfOtherTablesIsNoLagUntilItWaits(t *testing.T) {
	lag := newCaptureLag(noon)
	point := capturePoint{at: second(1), position: 10, commit: second(-86400), flowing: true}
	lag.sounded(point, source.Level{End: 11, UnreadBytes: 1}, point.at)
	for now, want := range map[int]time.Duration{2: 0, 5: 4 * time.Second} {
		point.at = second(now)
		if got, _ := lag.read(point); got != want {
			t.Errorf("at second %d: got %s, want %s", now, got, want)
		}
	}
	if lag.silence(second(5)) != "" || !strings.Contains(lag.silence(second(21)), "for 20s") {
		t.Errorf("got %q and %q", lag.silence(second(5)), lag.silence(second(21)))
	}
}
