package check

import (
	"cmp"
	"errors"
	"slices"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/config"
	"github.com/sqlsync-io/sqlsync/internal/finding"
)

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
	Level   Level  `json:"level"`
	Message string `json:"message"`
	// SQL mends it. It continues the message.
	SQL string `json:"sql,omitempty"`
	// InConfig is set for a mistake in the configuration. Line is where it is written, if that is known.
	InConfig bool `json:"in_config,omitempty"`
	Line     int  `json:"line,omitempty"`

	err error
}

// Level says how much a Finding matters.
type Level string

// The levels.
const (
	LevelProblem Level = "problem"
	LevelWarning Level = "warning"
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

func tally(subjects []Subject) Checkup {
	c := Checkup{Subjects: subjects}
	for i, s := range subjects {
		subjects[i].Findings = append([]Finding{}, s.Findings...)
		slices.SortStableFunc(subjects[i].Findings, func(a, b Finding) int { return cmp.Compare(a.Level, b.Level) }) // problems first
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
