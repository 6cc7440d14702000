// Package status describes how a node, its groups and their listeners stand, and judges their health.
package status

import (
	"time"

	"github.com/sqlsync-io/sqlsync/connection"
	"github.com/sqlsync-io/sqlsync/internal/dispatch"
)

// Node is a node's standing at one moment, as GET /v1/status gives it. Its counters start again
// at a restart or a takeover.
type Node struct {
	Node   string    `json:"node"`
	Groups []Group   `json:"groups"`
	Time   time.Time `json:"time"`
	// Verdict has the alarms of the cluster as a whole, and the worst health of all.
	Verdict
	// Problems are the messages of those alarms.
	Problems []string `json:"problems,omitempty"`
}

// Health sums up alarms.
type Health string

// The degrees of health.
const (
	OK      Health = "ok"
	Warning Health = "warning" // it needs a look
	Failing Health = "failing" // changes are not getting through
)

// Verdict is what the figures beside it come to.
type Verdict struct {
	Health Health  `json:"health"`
	Alarms []Alarm `json:"alarms"`
}

// Alarm is one thing that is wrong. docs/operations.md has an entry for each name.
type Alarm struct {
	Name     AlarmName `json:"name"`
	Severity Health    `json:"severity"`
	Message  string    `json:"message"`
	Remedy   string    `json:"remedy"`
}

// AlarmName is stable, for scripts and alert rules.
type AlarmName string

// PastError is the latest failure, which may be over.
type PastError struct {
	Message string    `json:"message"`
	Time    time.Time `json:"time"`
	Remedy  string    `json:"remedy"`
}

// Group is one group's part of a Node.
type Group struct {
	Name      string `json:"name"`
	Stream    string `json:"stream"`
	Active    string `json:"active"`
	Standby   string `json:"standby"`
	Redundant bool   `json:"redundant"`
	Epoch     uint64 `json:"epoch"`
	// WantsStandby is set if Redundant is meant to be.
	WantsStandby bool `json:"wants_standby"`
	// Verdict has the group's own alarms, and a health that takes in its listeners'.
	Verdict
	// Unmeasured is set if no active node has answered. Each lag is then the time since that was
	// first noticed, and the other figures mean nothing.
	Unmeasured bool       `json:"unmeasured"`
	Source     Source     `json:"source"`
	Queue      Queue      `json:"queue"`
	Listeners  []Listener `json:"listeners"`
	// Problems say why the group has no active node or standby, or cannot keep its lease.
	Problems []string `json:"problems,omitempty"`
}

// Source describes capture.
type Source struct {
	Name       string           `json:"name"`
	Connection connection.State `json:"connection"`
	// LagSeconds is the age of the oldest change that is not in the queue, or may not be.
	LagSeconds float64 `json:"lag_seconds"`
	// LagBytes is how much of the source's log is yet to be read, as last measured.
	LagBytes int64 `json:"lag_bytes"`
	// RetainedBytes is how much log the source keeps for this stream, and MaxLagBytes is max_source_lag.
	RetainedBytes int64 `json:"retained_bytes"`
	MaxLagBytes   int64 `json:"max_lag_bytes"`
	// CapturedEvents is a counter.
	CapturedEvents uint64 `json:"captured_events"`
	Tables         int    `json:"tables"`
	Error          string `json:"error"`
	// Silence is set while the source does not say where its log ends.
	Silence string `json:"silence,omitempty"`
	// GivenUp is set for a day after a backlog was given up.
	GivenUp   string     `json:"given_up,omitempty"`
	LastError *PastError `json:"last_error"`
}

// Queue describes a group's queue.
type Queue struct {
	// Events is the backlog of the listener that is furthest behind, and Bytes about its size.
	Events    uint64 `json:"events"`
	Bytes     int64  `json:"bytes"`
	DiskBytes int64  `json:"disk_bytes"`
	// MaxDiskBytes is max_queue_disk, and FreeBytes the room on the queue's disk.
	MaxDiskBytes int64 `json:"max_disk_bytes"`
	FreeBytes    int64 `json:"free_bytes"`
	// Paused is set while capture waits for room; Error then gives the cause and the remedy.
	Paused bool   `json:"paused"`
	Error  string `json:"error"`
}

// Listener describes delivery to one listener.
type Listener struct {
	Name         string           `json:"name"`
	State        dispatch.State   `json:"state"`
	Connection   connection.State `json:"connection"`
	QueuedEvents uint64           `json:"queued_events"`
	// LagSeconds is the age of the oldest change that it lacks, be that in the queue or on the source.
	LagSeconds float64 `json:"lag_seconds"`
	// DeadLetters counts parked transactions.
	DeadLetters int `json:"dead_letters"`
	// Type is empty for a listener that is not in the configuration.
	Type string `json:"type"`
	// Verdict has the listener's own alarms. Its health is failing also while its group's is.
	Verdict
	// LagBytes is about the size of its queued events, plus the source's LagBytes.
	LagBytes int64 `json:"lag_bytes"`
	// LagLimitSeconds is the lag at which it counts as behind.
	LagLimitSeconds float64 `json:"lag_limit_seconds"`
	// These are counters. DeliveredEvents includes copied rows.
	DeliveredEvents uint64 `json:"delivered_events"`
	Failures        uint64 `json:"failures"`
	Conflicts       uint64 `json:"conflicts"`
	Replacements    uint64 `json:"replacements"`
	// Tables lists, by name, those for which it has had events, or that it is copying.
	Tables []Table `json:"tables"`
	Copy   Copy    `json:"copy"`
	Error  string  `json:"error"`
	// Alert is set while the oldest queued event is older than alert_threshold.
	Alert     string     `json:"alert"`
	LastError *PastError `json:"last_error"`
}

// Copying reports whether the listener's changes wait for a copy.
func (l Listener) Copying() bool { return l.State == dispatch.Copying && l.Copy.Unfinished() }

// Table counts the events of one table that a listener has taken.
type Table struct {
	Name      string `json:"name"`
	Copied    uint64 `json:"copied"`
	Inserts   uint64 `json:"inserts"`
	Updates   uint64 `json:"updates"`
	Deletes   uint64 `json:"deletes"`
	Truncates uint64 `json:"truncates"`
	// Copy is set while the table's copy is unfinished.
	Copy *TableCopy `json:"copy,omitempty"`
}

// TableCopy is one table's part of a Copy.
type TableCopy struct {
	Rows          int64 `json:"rows"`
	EstimatedRows int64 `json:"estimated_rows"`
}

// Copy describes the current copy, or the last.
type Copy struct {
	Tables        int     `json:"tables"`
	TablesDone    int     `json:"tables_done"`
	Rows          int64   `json:"rows"`
	EstimatedRows int64   `json:"estimated_rows"`
	RowsPerSecond float64 `json:"rows_per_second"`
	// SecondsLeft is for the rows, and not the indexes. It is zero if it cannot be told.
	SecondsLeft float64 `json:"seconds_left"`
	// IdleSeconds is how long ago an unfinished copy last got further.
	IdleSeconds float64 `json:"idle_seconds"`
}

// Unfinished reports whether tables remain to be copied.
func (c Copy) Unfinished() bool { return c.TablesDone < c.Tables }
