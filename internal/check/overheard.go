package check

import (
	"context"
	"errors"
	"log/slog"

	"github.com/sqlsync-io/sqlsync/internal/finding"
)

// overheard is a log whose warnings become findings.
type overheard struct {
	slog.Handler
	warnings *[]string
}

func (overheard) Enabled(_ context.Context, level slog.Level) bool { return level >= slog.LevelWarn }

func (o overheard) Handle(_ context.Context, r slog.Record) error {
	text := r.Message
	for attr := range r.Attrs {
		text += " (" + attr.String() + ")"
	}
	*o.warnings = append(*o.warnings, text)
	return nil
}

// besides returns the warnings that are not among the findings.
func (o overheard) besides(found error) (all []error) {
	said := map[string]bool{}
	for _, f := range finding.Split(found) {
		said[f.Err.Error()] = true
	}
	for _, text := range *o.warnings {
		if !said[text] {
			all = append(all, finding.Warn(errors.New(text)))
		}
	}
	return all
}
