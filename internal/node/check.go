package node

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/config"
	"github.com/sqlsync-io/sqlsync/internal/finding"
)

// checkTimeout is how long one subject of a check may take.
const checkTimeout = 2 * time.Minute

// Checkup is the outcome of a check, as sqlsync check --json prints it.
type Checkup struct {
	OK       bool      `json:"ok"`
	Problems int       `json:"problems"`
	Warnings int       `json:"warnings"`
	Subjects []Subject `json:"subjects"`
}

// Subject is one thing that was checked.
type Subject struct {
	// Kind is config, node, cluster, source, arbiter, listener or subscribers.
	Kind string `json:"kind"`
	// Name is that of the group, or GROUP/NAME for a listener.
	Name string `json:"name,omitempty"`
	// Address is where the SQL of its findings is to be run.
	Address string `json:"address,omitempty"`
	// Note says how far it was checked.
	Note     string    `json:"note,omitempty"`
	Findings []Finding `json:"findings"`
	// Tables are a source's, as far as they could be read.
	Tables []*event.Table `json:"-"`
}

// Finding is a problem, which keeps sqlsync from working, or a warning.
type Finding struct {
	Level   string `json:"level"`
	Message string `json:"message"`
	// SQL mends it. It continues the message.
	SQL string `json:"sql,omitempty"`
	// InConfig is set for a mistake in the configuration. Line is where it is written, if that is known.
	InConfig bool `json:"in_config,omitempty"`
	Line     int  `json:"line,omitempty"`

	err error
}

// The levels of a Finding.
const (
	LevelProblem = "problem"
	LevelWarning = "warning"
)

// add leaves out what the subject has already.
func (s *Subject) add(errs ...error) {
	seen := map[string]bool{}
	for _, f := range s.Findings {
		seen[f.err.Error()] = true
	}
	for _, f := range finding.Split(errors.Join(errs...)) {
		next := Finding{Level: LevelProblem, Message: f.Message, SQL: string(f.SQL), err: f.Err}
		if f.Warning {
			next.Level = LevelWarning
		}
		if mistake, is := errors.AsType[*config.Error](f.Err); is {
			next.InConfig, next.Line = true, mistake.Line
		}
		if text := f.Err.Error(); !seen[text] {
			seen[text], s.Findings = true, append(s.Findings, next)
		}
	}
}

// Check looks at all that a node would use, and changes nothing. It may run beside the node. It
// takes what config.File.LoadParts returns.
func Check(ctx context.Context, cfg *config.Config, mistakes error) Checkup {
	var subjects []Subject
	if cfg == nil || cfg.File.Path != "" {
		subjects = append(subjects, Subject{Kind: "config"})
		if subjects[0].add(mistakes); cfg == nil {
			subjects[0].Note = "nothing else can be checked until this is mended"
			return tally(subjects)
		}
		subjects[0].Address = cfg.File.Path
	}
	dir := &dataDir{path: cfg.Node.DataDir}
	checks := []func() []Subject{func() []Subject { return checkHost(ctx, cfg, dir) }}
	for _, definition := range hostedBy(cfg) {
		checks = append(checks, func() []Subject { return checkGroup(ctx, cfg, definition, dir) })
	}
	return tally(append(subjects, sideBySide(checks)...))
}

// sideBySide keeps a server that does not answer from delaying the others.
func sideBySide(checks []func() []Subject) []Subject {
	results := make([][]Subject, len(checks))
	var running sync.WaitGroup
	for i, check := range checks {
		running.Go(func() { results[i] = check() })
	}
	running.Wait()
	return slices.Concat(results...)
}

func tally(subjects []Subject) Checkup {
	c := Checkup{Subjects: subjects}
	for i, s := range subjects {
		subjects[i].Findings = append([]Finding{}, s.Findings...)
		slices.SortStableFunc(subjects[i].Findings, func(a, b Finding) int { return before(a.Level == LevelProblem, b.Level == LevelProblem) })
		for _, f := range s.Findings {
			if f.Level == LevelProblem {
				c.Problems++
			} else {
				c.Warnings++
			}
		}
	}
	c.OK = c.Problems == 0
	return c
}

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
