package testnode

import (
	"strings"
	"time"
)

// Status is the answer to GET /v1/status. It is spelled out here so that renaming a field breaks a test.
type Status struct {
	Node string `json:"node"`
	Verdict
	Groups   []Group  `json:"groups"`
	Problems []string `json:"problems"`
}

// Verdict is the health and the alarms of a node, a group or a listener.
type Verdict struct {
	Health string `json:"health"`
	Alarms []struct {
		Name    string `json:"name"`
		Message string `json:"message"`
		Remedy  string `json:"remedy"`
	} `json:"alarms"`
}

// Raises reports whether there is an alarm of that name.
func (v Verdict) Raises(name string) bool {
	for _, alarm := range v.Alarms {
		if alarm.Name == name {
			return true
		}
	}
	return false
}

// Lag is how far capture or a listener is behind, and its last error.
type Lag struct {
	LagSeconds float64 `json:"lag_seconds"`
	LagBytes   int64   `json:"lag_bytes"`
	LastError  *struct {
		Message string    `json:"message"`
		Time    time.Time `json:"time"`
		Remedy  string    `json:"remedy"`
	} `json:"last_error"`
}

// Table is what a listener has taken of one table.
type Table struct {
	Name    string `json:"name"`
	Copied  int    `json:"copied"`
	Inserts int    `json:"inserts"`
	Updates int    `json:"updates"`
	Deletes int    `json:"deletes"`
}

// Group is one listener group's part of a Status.
type Group struct {
	Verdict
	Name       string `json:"name"`
	Active     string `json:"active"`
	Standby    string `json:"standby"`
	Redundant  bool   `json:"redundant"`
	Epoch      uint64 `json:"epoch"`
	Unmeasured bool   `json:"unmeasured"`
	Source     struct {
		Lag
		RetainedBytes  int64  `json:"retained_bytes"`
		CapturedEvents int    `json:"captured_events"`
		Connection     string `json:"connection"`
		Error          string `json:"error"`
	} `json:"source"`
	Queue struct {
		DiskBytes int64  `json:"disk_bytes"`
		Paused    bool   `json:"paused"`
		Error     string `json:"error"`
	} `json:"queue"`
	Listeners []Listener `json:"listeners"`
	Problems  []string   `json:"problems"`
}

// Listener is one listener's part of a Status.
type Listener struct {
	Verdict
	Lag
	DeliveredEvents int     `json:"delivered_events"`
	Tables          []Table `json:"tables"`
	Name            string  `json:"name"`
	State           string  `json:"state"`
	Connection      string  `json:"connection"`
	QueuedEvents    int     `json:"queued_events"`
	DeadLetters     int     `json:"dead_letters"`
	Conflicts       int     `json:"conflicts"`
	Replacements    int     `json:"replacements"`
	Error           string  `json:"error"`
	Alert           string  `json:"alert"`
	Copy            struct {
		TablesDone int `json:"tables_done"`
		Rows       int `json:"rows"`
	} `json:"copy"`
}

// Listener returns the first listener of the first group, which is the only one of a sync.
func (s Status) Listener() Listener { return s.Groups[0].Listeners[0] }

// Trouble returns the errors of all sources, queues and holding listeners, one to a line.
func (s Status) Trouble() string {
	var all []string
	for _, g := range s.Groups {
		all = append(all, g.Source.Error, g.Queue.Error)
		for _, l := range g.Listeners {
			if l.State == "holding" {
				all = append(all, l.Error)
			}
		}
	}
	return strings.TrimSpace(strings.Join(all, "\n"))
}
