package pipeline

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/source"
)

const (
	// settleTime is how long a stream may take to pass log that holds nothing to capture.
	settleTime = 3 * time.Second
	// A source whose last answer is older than staleAfter may have moved on, and one whose last
	// answer is older than silentAfter counts as frozen.
	staleAfter  = 5 * time.Second
	silentAfter = 10 * time.Second
	// maxSoundings bounds the memory of a long outage.
	maxSoundings = 1024
)

// sounding is where the source's log ended at one time.
type sounding struct {
	at time.Time
	// since is when its changes are taken to have been committed.
	since time.Time
	end   event.Position
	// commit is that of the transaction that capture had last begun.
	commit time.Time
}

// capturePoint is how capture stands at one time.
type capturePoint struct {
	at       time.Time
	position event.Position
	// commit is that of the transaction that capture has last begun.
	commit time.Time
	// flowing is set unless capture is interrupted or paused.
	flowing bool
}

// captureLag tells from soundings how far capture is behind. Commit times alone cannot: they do
// not tell a quiet source from one that is not being read.
type captureLag struct {
	// ahead holds, in order, the soundings that the queue has not reached.
	ahead []sounding
	// clearAt is the latest time before which all commits are known to be queued.
	clearAt    time.Time
	answeredAt time.Time
	unread     int64
	// failure is that of the last sounding, if it had one.
	failure error
}

func newCaptureLag(now time.Time) captureLag { return captureLag{clearAt: now, answeredAt: now} }

// sounded takes the answer to a question that was asked at a point.
func (l *captureLag) sounded(asked capturePoint, level source.Level, now time.Time) {
	l.answeredAt, l.unread, l.failure = now, level.UnreadBytes, nil
	// After a failover the log may end earlier than it did.
	for i := len(l.ahead) - 1; i >= 0 && l.ahead[i].end > level.End; i-- {
		l.ahead[i].end = level.End
	}
	if len(l.ahead) == maxSoundings {
		for i := range maxSoundings / 2 { // a merged pair errs towards more lag
			l.ahead[i] = l.ahead[2*i]
			l.ahead[i].end = l.ahead[2*i+1].end
		}
		l.ahead = l.ahead[:maxSoundings/2]
	}
	previous, since := l.clearAt, asked.at
	if len(l.ahead) > 0 {
		previous = l.ahead[len(l.ahead)-1].at
	}
	if asked.at.Sub(previous) > staleAfter { // they may be from any time in that gap
		since = previous
	}
	l.ahead = append(l.ahead, sounding{asked.at, since, level.End, asked.commit})
	l.reach(asked.position)
}

func (l *captureLag) reach(position event.Position) {
	reached := 0
	for ; reached < len(l.ahead) && l.ahead[reached].end <= position; reached++ {
		l.clearAt = l.ahead[reached].at
	}
	if l.ahead = slices.Delete(l.ahead, 0, reached); len(l.ahead) == 0 {
		l.unread = 0
	}
}

// read returns the lag and the bytes yet to be read.
func (l *captureLag) read(now capturePoint) (lag time.Duration, bytes int64) {
	l.reach(now.position)
	if !now.flowing || now.at.Sub(l.answeredAt) > staleAfter {
		lag = now.at.Sub(l.clearAt)
	}
	if len(l.ahead) > 0 {
		oldest := l.ahead[0]
		if waited := now.at.Sub(oldest.since); waited > settleTime {
			lag = max(lag, waited)
		}
		// A backlog may be older than all soundings, as after a restart.
		if !now.commit.Equal(oldest.commit) {
			lag = max(lag, now.at.Sub(now.commit))
		}
	}
	if lag <= 0 {
		return 0, 0
	}
	return lag, l.unread
}

// silence describes a source that has not answered for long, or returns "".
func (l *captureLag) silence(now time.Time) string {
	quiet := now.Sub(l.answeredAt)
	if quiet <= silentAfter {
		return ""
	}
	return fmt.Sprintf("the source has not said for %s where its log ends: %v", quiet.Round(time.Second), cmp.Or(l.failure, errNotConnected))
}
