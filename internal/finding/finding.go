// Package finding lets the errors of a start say how they are mended, and takes them apart again
// for a report that lists them one by one.
package finding

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// SQL is statements that mend a problem as they stand, each with its semicolon. It ends a
// message, through %w:
//
//	fmt.Errorf("the user may not read table %s: run %w", table, finding.SQL(grant))
type SQL string

func (s SQL) Error() string { return string(s) }

// SQLf formats SQL from parts that are quoted already.
func SQLf(format string, args ...any) SQL { return SQL(fmt.Sprintf(format, args...)) }

type warning struct{ error }

func (w warning) Unwrap() error { return w.error }

// Warn marks an error as something that does not stop a start. It leaves nil alone.
func Warn(err error) error {
	if err == nil {
		return nil
	}
	return warning{err}
}

// Warnf describes something that does not stop a start, but may hurt later.
func Warnf(format string, args ...any) error { return Warn(fmt.Errorf(format, args...)) }

// Finding is one problem or warning.
type Finding struct {
	Warning bool
	// Message names cause and remedy. It leaves out the SQL, if that ended it.
	Message string
	SQL     SQL
	// Err is the error that it was made from.
	Err error
}

// Split returns a finding for each of the errors that were joined into err, at any depth. What
// was said of several together is left out.
func Split(err error) []Finding { return split(err, false) }

func split(err error, warned bool) (found []Finding) {
	if err == nil {
		return nil
	}
	for inner := err; inner != nil; inner = errors.Unwrap(inner) {
		if _, is := inner.(warning); is { //nolint:errorlint // one link at a time
			warned = true
		}
		if parts := joined(inner); len(parts) > 0 {
			for _, part := range parts {
				found = append(found, split(part, warned)...)
			}
			return found
		}
	}
	sql, _ := errors.AsType[SQL](err)
	return []Finding{{Warning: warned, Message: strings.TrimSpace(strings.TrimSuffix(err.Error(), string(sql))), SQL: sql, Err: err}}
}

// joined returns the parts of an error from errors.Join. One from several %w is a single sentence.
func joined(err error) []error {
	if several, ok := err.(interface{ Unwrap() []error }); ok && errors.Join(several.Unwrap()...).Error() == err.Error() { //nolint:errorlint // one link at a time
		return several.Unwrap()
	}
	return nil
}

type list struct {
	heading  string
	problems []error
}

// List joins problems under a heading, one to a line.
func List(heading string, problems []error) error { return list{heading, problems} }

func (l list) Error() string {
	text := l.heading + ":"
	for _, problem := range l.problems {
		text += "\n  - " + problem.Error()
	}
	return text
}

func (l list) Unwrap() error { return errors.Join(l.problems...) }

// HasProblem reports whether the error holds anything but warnings.
func HasProblem(err error) bool {
	return slices.ContainsFunc(Split(err), func(f Finding) bool { return !f.Warning })
}
