package cli

import (
	"os"
	"runtime/debug"

	"github.com/sqlsync-io/sqlsync/internal/config"
)

// What the collector may let the heap grow to. Live data is bounded well below it.
const (
	baseMemory       = 110 << 20 // one group with one listener and the default queue memory
	groupMemory      = 24 << 20
	listenerMemory   = 48 << 20
	subscriberMemory = 24 << 20 // beside listeners; without any, they have the room of one
)

// How far the heap may outgrow live data. With several listeners the limit is too far away to hold garbage down.
const (
	soleGCPercent   = 400
	sharedGCPercent = 200
)

// tuneCollector trades the room below a soft limit for fewer collections.
func tuneCollector(cfg *config.Config) {
	limit := int64(baseMemory - groupMemory - listenerMemory - config.DefaultQueueMemory)
	percent := soleGCPercent
	for _, g := range cfg.Groups {
		if len(cfg.Groups) > 1 || len(g.Listeners) > 1 {
			percent = sharedGCPercent
		}
		limit += groupMemory + max(g.MaxQueueMemory, config.DefaultQueueMemory) + int64(max(len(g.Listeners), 1))*listenerMemory
		if g.Subscribers != nil && len(g.Listeners) > 0 {
			limit += subscriberMemory
		}
	}
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(max(limit, baseMemory))
	}
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(percent)
	}
}
