// Package testlog lets a test look at what was logged.
package testlog

import (
	"log/slog"
	"strings"
	"sync"

	"github.com/sqlsync-io/sqlsync/internal/logging"
)

// Log keeps the warnings and errors of its Logger.
type Log struct {
	*slog.Logger
	mu    sync.Mutex
	lines []string
}

// New returns an empty log.
func New() *Log {
	l := &Log{}
	l.Logger = slog.New(slog.NewTextHandler(logging.Lines(func(line string) {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.lines = append(l.lines, line)
	}), &slog.HandlerOptions{Level: slog.LevelWarn}))
	return l
}

// Count returns how many lines hold the text.
func (l *Log) Count(text string) (count int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, line := range l.lines {
		if strings.Contains(line, text) {
			count++
		}
	}
	return count
}
