package status

import (
	"cmp"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/sqlsync-io/sqlsync/connection"
	"github.com/sqlsync-io/sqlsync/internal/dispatch"
)

// UsualLagLimit is the lag at which capture, or a listener without an alert_threshold, is behind.
const UsualLagLimit = 30 * time.Second

// NoStandby is the problem of a group that no second member can host.
const NoStandby = "there is no standby, so the source keeps its log until it is delivered: start another eligible member"

// Where other figures become alarms.
const (
	copyPatience = 5 * time.Minute
	largeLog     = 4 << 30
	lowDisk      = 512 << 20
	// nearlyAll is the share of a limit at which it is near.
	nearlyAll = 0.8
)

// Assess completes a status with every verdict. It is the only judge of health: the commands, the
// dashboard and the metrics show what it finds. The node's own alarms are given.
func Assess(s Node, own Alarms) Node {
	s.Verdict, s.Problems = verdictOf(own), own.Messages()
	for i := range s.Groups {
		g := &s.Groups[i]
		g.Verdict = verdictOf(GroupAlarms(*g))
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

// GroupAlarms leaves out those of the group's listeners.
func GroupAlarms(g Group) (found Alarms) {
	if g.Unmeasured {
		found.Add(NoActiveNode, "%s", cmp.Or(strings.Join(g.Problems, "\n"), "the group does not run yet"))
		return found
	}
	found.ofSource(g.Source)
	found.ofQueue(g.Queue)
	if g.WantsStandby && !g.Redundant {
		if g.Standby == "" {
			found.Add(NotRedundant, "%s", NoStandby)
		} else {
			found.Add(NotRedundant, "the standby, %s, lacks some of what is undelivered", g.Standby)
		}
	}
	for _, problem := range g.Problems {
		if problem != NoStandby && problem != g.Source.GivenUp {
			found.Add(MemberTrouble, "%s", problem)
		}
	}
	return found
}

func (all *Alarms) ofSource(s Source) {
	switch {
	case s.Connection == connection.Dead:
		all.Add(SourceFailed, "%s", s.Error)
	case s.Connection == connection.Polling:
		all.Add(SourceDown, "%s", s.Error)
	case s.Connection != connection.Alive:
		all.Add(SourceStarting, "capture has not begun yet")
	case s.Silence != "":
		all.Add(SourceSilent, "%s", s.Silence)
	case s.LagSeconds > UsualLagLimit.Seconds():
		all.Add(CaptureBehind, "capture is %s behind the source, with %s of log to read", inSeconds(s.LagSeconds), Bytes(s.LagBytes))
	}
	switch {
	case near(s.RetainedBytes, s.MaxLagBytes):
		all.Add(SourceLogLarge, "the source keeps %s of log for this group, and max_source_lag is %s", Bytes(s.RetainedBytes), Bytes(s.MaxLagBytes))
	case s.MaxLagBytes == 0 && s.RetainedBytes > largeLog:
		all.Add(SourceLogLarge, "the source keeps %s of log for this group", Bytes(s.RetainedBytes))
	}
	if s.GivenUp != "" {
		all.Add(BacklogGivenUp, "%s", s.GivenUp)
	}
}

func (all *Alarms) ofQueue(q Queue) {
	switch {
	case q.Paused:
		all.Add(QueuePaused, "capture is paused: %s", q.Error)
	case near(q.Bytes, q.MaxDiskBytes):
		all.Add(QueueFilling, "the queue holds %s that is undelivered, and max_queue_disk is %s", Bytes(q.Bytes), Bytes(q.MaxDiskBytes))
	}
	if q.FreeBytes < lowDisk {
		all.Add(DiskLow, "the queue's disk has %s free", Bytes(q.FreeBytes))
	}
}

func listenerAlarms(group string, l Listener) (found Alarms) {
	switch {
	case l.Type == "":
		found.Add(ListenerNotConfigured, "it is not in the configuration, but its events keep queueing")
	case l.Connection == connection.Dead:
		found.Add(ListenerFailed, "%s", cmp.Or(l.Error, "it has been given up"))
	case l.State == dispatch.Holding:
		found.Add(ListenerHolding, "%s", l.Error)
	case l.State == dispatch.Stopped:
		found.Add(ListenerStopped, "it is stopped, and its events keep queueing")
	case l.Copy.IdleSeconds > copyPatience.Seconds():
		found.Add(CopyStalled, "the copy has not got further for %s", inSeconds(l.Copy.IdleSeconds))
	}
	// Changes wait for a copy by design, so only a threshold that the user has set counts then.
	copying := l.Copying()
	switch {
	case l.Alert != "":
		found.Add(ListenerBehind, "%s", l.Alert)
	case l.LagSeconds > l.LagLimitSeconds && !copying && len(found) == 0:
		found.Add(ListenerBehind, "it is %s behind the source", inSeconds(l.LagSeconds))
	}
	if l.DeadLetters > 0 {
		found.Add(LettersParked, "transactions are parked, and so missing from its target: %d", l.DeadLetters)
	}
	for i := range found {
		found[i].Remedy = found[i].Name.RemedyFor(group, l.Name)
	}
	return found
}

func near(amount, limit int64) bool { return limit > 0 && float64(amount) >= nearlyAll*float64(limit) }

// Bytes words a size.
func Bytes(n int64) string { return humanize.IBytes(uint64(max(n, 0))) }

func inSeconds(seconds float64) time.Duration {
	return time.Duration(seconds * float64(time.Second)).Round(time.Second)
}
