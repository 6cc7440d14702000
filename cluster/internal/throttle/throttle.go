// Package throttle keeps strangers and lasting faults from flooding the log.
package throttle

import (
	"cmp"
	"log/slog"
	"sync"
	"time"
)

const interval = time.Minute

// Log writes each warning at most once a minute.
type Log struct {
	*slog.Logger
	mu   sync.Mutex
	last map[string]time.Time
}

// New wraps a logger, which may be nil.
func New(log *slog.Logger) *Log {
	return &Log{Logger: cmp.Or(log, slog.New(slog.DiscardHandler)), last: map[string]time.Time{}}
}

// Warn logs a warning unless it has just done so. Messages must come from a bounded set.
func (l *Log) Warn(message string, args ...any) {
	l.mu.Lock()
	due := time.Since(l.last[message]) >= interval
	if due {
		l.last[message] = time.Now()
	}
	l.mu.Unlock()
	if due {
		l.Logger.Warn(message, args...)
	}
}

// Lines is the io.Writer of a library's log.Logger, and is called with each line.
type Lines func(line string)

func (f Lines) Write(line []byte) (int, error) {
	f(string(line[:max(len(line)-1, 0)]))
	return len(line), nil
}
