package control

import "time"

// ReloadTimeout outlasts the checks and the changes of all members.
const ReloadTimeout = 3 * time.Minute

// ReloadOptions say how far a reload goes.
type ReloadOptions struct {
	// Local leaves the other members alone.
	Local bool `json:"local"`
	// Discard lets tables be detached whose events have not all been delivered.
	Discard bool `json:"discard"`
}

// Reloaded is what a reload has done on one node.
type Reloaded struct {
	Node    string   `json:"node"`
	Changes []string `json:"changes"`
}
