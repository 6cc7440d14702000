package node

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/sqlsync-io/sqlsync/connection"
	"github.com/sqlsync-io/sqlsync/internal/dispatch"
)

// Where figures become alarms.
const (
	usualLagLimit = 30 * time.Second
	copyPatience  = 5 * time.Minute
	largeLog      = 4 << 30
	lowDisk       = 512 << 20
	// nearlyAll is the share of a limit at which it is near.
	nearlyAll = 0.8
)

// assess completes a status with every verdict. It is the only judge of health: the commands, the
// dashboard and the metrics show what it finds. The node's own alarms are given.
func assess(s Status, own []Alarm) Status {
	s.Verdict, s.Problems = verdictOf(own), messagesOf(own)
	for i := range s.Groups {
		g := &s.Groups[i]
		g.Verdict = verdictOf(groupAlarms(*g))
		inherited := OK
		if g.Health == Failing {
			inherited = Failing
		}
		for j := range g.Listeners {
			l := &g.Listeners[j]
			if l.Verdict = verdictOf(nil); !g.Unmeasured {
				l.Verdict = verdictOf(listenerAlarms(g.Name, *l))
			}
			l.Health = worse(l.Health, inherited)
			g.Health = worse(g.Health, l.Health)
		}
		s.Health = worse(s.Health, g.Health)
	}
	return s
}

func verdictOf(alarms []Alarm) Verdict {
	v := Verdict{Health: OK, Alarms: append([]Alarm{}, alarms...)}
	for _, alarm := range alarms {
		v.Health = worse(v.Health, alarm.Severity)
	}
	return v
}

// Rank is 0 for OK, 1 for Warning and 2 for anything else.
func (h Health) Rank() int {
	switch h {
	case OK:
		return 0
	case Warning:
		return 1
	}
	return 2
}

func worse(a, b Health) Health {
	if b.Rank() > a.Rank() {
		return b
	}
	return a
}

// findings gathers alarms.
type findings []Alarm

func (f *findings) add(name AlarmName, format string, args ...any) {
	*f = append(*f, name.raise(fmt.Sprintf(format, args...)))
}

func groupAlarms(g GroupStatus) (found findings) {
	if g.Unmeasured {
		found.add(NoActiveNode, "%s", cmp.Or(strings.Join(g.Problems, "\n"), "the group does not run yet"))
		return found
	}
	found.ofSource(g.Source)
	found.ofQueue(g.Queue)
	if g.WantsStandby && !g.Redundant {
		if g.Standby == "" {
			found.add(NotRedundant, "%s", noStandby)
		} else {
			found.add(NotRedundant, "the standby, %s, lacks some of what is undelivered", g.Standby)
		}
	}
	for _, problem := range g.Problems {
		if problem != noStandby && problem != g.Source.GivenUp {
			found.add(MemberTrouble, "%s", problem)
		}
	}
	return found
}

func (f *findings) ofSource(s SourceStatus) {
	switch {
	case s.Connection == connection.Dead:
		f.add(SourceFailed, "%s", s.Error)
	case s.Connection == connection.Polling:
		f.add(SourceDown, "%s", s.Error)
	case s.Connection != connection.Alive:
		f.add(SourceStarting, "capture has not begun yet")
	case s.Silence != "":
		f.add(SourceSilent, "%s", s.Silence)
	case s.LagSeconds > usualLagLimit.Seconds():
		f.add(CaptureBehind, "capture is %s behind the source, with %s of log to read", inSeconds(s.LagSeconds), inBytes(s.LagBytes))
	}
	switch {
	case near(s.RetainedBytes, s.MaxLagBytes):
		f.add(SourceLogLarge, "the source keeps %s of log for this group, and max_source_lag is %s", inBytes(s.RetainedBytes), inBytes(s.MaxLagBytes))
	case s.MaxLagBytes == 0 && s.RetainedBytes > largeLog:
		f.add(SourceLogLarge, "the source keeps %s of log for this group", inBytes(s.RetainedBytes))
	}
	if s.GivenUp != "" {
		f.add(BacklogGivenUp, "%s", s.GivenUp)
	}
}

func (f *findings) ofQueue(q QueueStatus) {
	switch {
	case q.Paused:
		f.add(QueuePaused, "capture is paused: %s", q.Error)
	case near(q.Bytes, q.MaxDiskBytes):
		f.add(QueueFilling, "the queue holds %s that is undelivered, and max_queue_disk is %s", inBytes(q.Bytes), inBytes(q.MaxDiskBytes))
	}
	if q.FreeBytes < lowDisk {
		f.add(DiskLow, "the queue's disk has %s free", inBytes(q.FreeBytes))
	}
}

func listenerAlarms(group string, l ListenerStatus) (found findings) {
	switch {
	case l.Type == "":
		found.add(ListenerNotConfigured, "it is not in the configuration, but its events keep queueing")
	case l.Connection == connection.Dead:
		found.add(ListenerFailed, "%s", cmp.Or(l.Error, "it has been given up"))
	case l.State == dispatch.Holding:
		found.add(ListenerHolding, "%s", l.Error)
	case l.State == dispatch.Stopped:
		found.add(ListenerStopped, "it is stopped, and its events keep queueing")
	case l.Copy.IdleSeconds > copyPatience.Seconds():
		found.add(CopyStalled, "the copy has not got further for %s", inSeconds(l.Copy.IdleSeconds))
	}
	// Changes wait for a copy by design, so only a threshold that the user has set counts then.
	copying := l.State == dispatch.Copying && l.Copy.TablesDone < l.Copy.Tables
	switch {
	case l.Alert != "":
		found.add(ListenerBehind, "%s", l.Alert)
	case l.LagSeconds > l.LagLimitSeconds && !copying && len(found) == 0:
		found.add(ListenerBehind, "it is %s behind the source", inSeconds(l.LagSeconds))
	}
	if l.DeadLetters > 0 {
		found.add(LettersParked, "transactions are parked, and so missing from its target: %d", l.DeadLetters)
	}
	for i := range found {
		found[i].Remedy = found[i].Name.remedyFor(group, l.Name)
	}
	return found
}

func near(amount, limit int64) bool { return limit > 0 && float64(amount) >= nearlyAll*float64(limit) }

func inBytes(n int64) string { return humanize.IBytes(uint64(max(n, 0))) }

func inSeconds(seconds float64) time.Duration {
	return time.Duration(seconds * float64(time.Second)).Round(time.Second)
}
