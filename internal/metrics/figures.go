package metrics

import (
	"strings"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/sqlsync-io/sqlsync/connection"
	"github.com/sqlsync-io/sqlsync/internal/dispatch"
	"github.com/sqlsync-io/sqlsync/internal/status"
)

// family is the series of one name.
type family struct {
	desc *prometheus.Desc
	kind prometheus.ValueType
}

func newFamily(name, help string, labels ...string) family {
	f := family{prometheus.NewDesc(namespace+"_"+name, help, labels, nil), prometheus.GaugeValue}
	if strings.HasSuffix(name, "_total") {
		f.kind = prometheus.CounterValue
	}
	return f
}

func (f family) send(out chan<- prometheus.Metric, value float64, labels ...string) {
	metric, err := prometheus.NewConstMetric(f.desc, f.kind, value, labels...)
	if err != nil {
		metric = prometheus.NewInvalidMetric(f.desc, err)
	}
	out <- metric
}

// figure is a family with one series for each group, or each listener.
type figure[T any] struct {
	family
	value func(T) float64
	// always is set if it is known even without an active node.
	always bool
}

func (f figure[T]) evenUnmeasured() figure[T] {
	f.always = true
	return f
}

type (
	group    = status.Group
	listener = status.Listener
)

func ofGroup(name, help string, value func(group) float64) figure[group] {
	return figure[group]{family: newFamily(name, help, "group"), value: value}
}

func ofListener(name, help string, value func(listener) float64) figure[listener] {
	return figure[listener]{family: newFamily("listener_"+name, help, "group", "listener"), value: value}
}

const ranks = "0 for ok, 1 for warning, 2 for failing."

var (
	health        = newFamily("health", "The worst health of all: "+ranks)
	goroutines    = newFamily("goroutines", "Goroutines in this process.")
	alarm         = newFamily("alarm", "1 for each alarm that is raised.", "group", "listener", "alarm", "severity")
	activeNode    = newFamily("group_active", "1 for the node that is active.", "group", "node")
	listenerState = newFamily("listener_state", "1 for the listener's state, 0 for the others.", "group", "listener", "state")

	states = []dispatch.State{dispatch.Copying, dispatch.Running, dispatch.Holding, dispatch.Stopped}
)

var groupFigures = []figure[group]{
	ofGroup("group_health", "The group's health, with its listeners': "+ranks, func(g group) float64 { return float64(g.Health.Rank()) }).evenUnmeasured(),
	ofGroup("group_redundant", "1 while a standby holds all that is undelivered.", func(g group) float64 { return number(g.Redundant) }).evenUnmeasured(),
	ofGroup("group_epoch", "Rises with each takeover.", func(g group) float64 { return float64(g.Epoch) }),
	ofGroup("source_up", "1 while capture is connected.", func(g group) float64 { return number(g.Source.Connection == connection.Alive) }).evenUnmeasured(),
	ofGroup("source_lag_seconds", "Age of the oldest change that is not captured, or may not be.", func(g group) float64 { return g.Source.LagSeconds }).evenUnmeasured(),
	ofGroup("source_lag_bytes", "Log that is yet to be read.", func(g group) float64 { return float64(g.Source.LagBytes) }),
	ofGroup("source_retained_bytes", "Log that the source keeps for the group.", func(g group) float64 { return float64(g.Source.RetainedBytes) }),
	ofGroup("source_tables", "Tables that are captured.", func(g group) float64 { return float64(g.Source.Tables) }),
	ofGroup("source_captured_events_total", "Events put into the queue.", func(g group) float64 { return float64(g.Source.CapturedEvents) }),
	ofGroup("queue_events", "Backlog of the listener that is furthest behind.", func(g group) float64 { return float64(g.Queue.Events) }),
	ofGroup("queue_disk_bytes", "Size of the queue on disk.", func(g group) float64 { return float64(g.Queue.DiskBytes) }),
	ofGroup("queue_max_disk_bytes", "max_queue_disk, or 0 for no limit.", func(g group) float64 { return float64(g.Queue.MaxDiskBytes) }),
	ofGroup("queue_free_bytes", "Room on the queue's disk.", func(g group) float64 { return float64(g.Queue.FreeBytes) }),
	ofGroup("queue_paused", "1 while capture waits for room.", func(g group) float64 { return number(g.Queue.Paused) }),
}

var listenerFigures = []figure[listener]{
	ofListener("health", "The listener's health: "+ranks, func(l listener) float64 { return float64(l.Health.Rank()) }).evenUnmeasured(),
	ofListener("lag_seconds", "Age of the oldest change that the listener lacks.", func(l listener) float64 { return l.LagSeconds }).evenUnmeasured(),
	ofListener("lag_bytes", "Size of the changes that the listener lacks.", func(l listener) float64 { return float64(l.LagBytes) }),
	ofListener("queued_events", "Events past the listener's position.", func(l listener) float64 { return float64(l.QueuedEvents) }),
	ofListener("dead_letters", "Parked transactions.", func(l listener) float64 { return float64(l.DeadLetters) }),
	ofListener("delivered_events_total", "Events and copied rows that the listener has taken.", func(l listener) float64 { return float64(l.DeliveredEvents) }),
	ofListener("failures_total", "Attempts that have failed.", func(l listener) float64 { return float64(l.Failures) }),
	ofListener("conflicts_total", "Changes that found the target different from the source.", func(l listener) float64 { return float64(l.Conflicts) }),
	ofListener("replacements_total", "Values that were replaced to fit the target.", func(l listener) float64 { return float64(l.Replacements) }),
	ofListener("copy_tables", "Tables in the current or last copy.", func(l listener) float64 { return float64(l.Copy.Tables) }),
	ofListener("copy_tables_done", "Those of them that are finished.", func(l listener) float64 { return float64(l.Copy.TablesDone) }),
	ofListener("copy_rows", "Rows that the copy has read.", func(l listener) float64 { return float64(l.Copy.Rows) }),
	ofListener("copy_estimated_rows", "The source's estimate of the copy's rows.", func(l listener) float64 { return float64(l.Copy.EstimatedRows) }),
	ofListener("copy_left_seconds", "Time that the remaining rows will take, or 0 if unknown.", func(l listener) float64 { return l.Copy.SecondsLeft }),
}
