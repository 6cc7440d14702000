package dbsync

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/sqlsync-io/sqlsync/dbsync/internal/target"
	"github.com/sqlsync-io/sqlsync/event"
)

// A target made from a dump of the source's schema has the source's triggers. Their effects are in
// the stream already, so where they fire again they double rows and change values. The patterns
// find the plain ways of writing; they do not follow calls or dynamic SQL.

const (
	identifier = "(?:[\\pL\\pN_$]+|\"[^\"]+\"|`[^`]+`|\\[[^]]+\\])"
	qualified  = `(?:(` + identifier + `)\s*\.\s*)?(` + identifier + `)`
	modifiers  = `(?:(?:OR\s+\w+|IGNORE|LOW_PRIORITY|ONLY)\s+)*`
)

var (
	addsOrRemoves = regexp.MustCompile(`(?i)\b(?:(?:INSERT|REPLACE|MERGE)\s+` + modifiers + `INTO|DELETE\s+` + modifiers + `FROM)\s+` + modifiers + qualified)
	updates       = regexp.MustCompile(`(?i)\bUPDATE\s+` + modifiers + qualified + `\s+(?:(?:AS\s+)?` + identifier + `\s+)?SET\s+` + qualified)
	assigns       = regexp.MustCompile(`(?i)(?:\b(?:SET|BEGIN|THEN|ELSE)\s|[;,])\s*NEW\s*\.\s*(` + identifier + `)\s*:?=`)
)

// refuseMeddlers fails if a trigger that fires on sqlsync's writes changes what is replicated.
func (s *Synchronizer) refuseMeddlers() error {
	var found []error
	for _, name := range s.tableNames() {
		t := s.tables[name]
		if t.plan.Table == nil {
			continue
		}
		for _, trigger := range t.plan.Description.Triggers {
			if effect := s.meddling(t, trigger); effect != "" {
				found = append(found, fmt.Errorf("the target's trigger %q on table %s %s, which is replicated, so the target would differ from the source: "+
					"drop the trigger there until you cut over", trigger.Name, t.plan.Name, effect))
			}
		}
	}
	return errors.Join(found...)
}

// meddling says what a trigger on the table does to replicated values, or returns "".
func (s *Synchronizer) meddling(on *table, trigger target.Trigger) string {
	for _, m := range assigns.FindAllStringSubmatch(trigger.Body, -1) {
		if on.replicates(m[1]) {
			return "sets column " + m[1]
		}
	}
	for _, m := range addsOrRemoves.FindAllStringSubmatch(trigger.Body, -1) {
		if t := s.tableCalled(m[1], m[2]); t != nil {
			return fmt.Sprintf("adds or removes rows of table %s", t.Definition)
		}
	}
	for _, m := range updates.FindAllStringSubmatch(trigger.Body, -1) {
		if t := s.tableCalled(m[1], m[2]); t != nil && t.replicates(m[4]) {
			return fmt.Sprintf("sets column %s of table %s", m[4], t.Definition)
		}
	}
	return ""
}

// tableCalled returns the replicated table that a name in the target's SQL means, or nil.
func (s *Synchronizer) tableCalled(schema, name string) *table {
	for source, t := range s.tables {
		if place := s.db.Place(source); spells(name, place.Name) && (schema == "" || spells(schema, place.Schema)) {
			return t
		}
	}
	return nil
}

func (t *table) replicates(column string) bool {
	return slices.ContainsFunc(t.Definition.Columns, func(c event.Column) bool { return spells(column, c.Name) })
}

func spells(written, name string) bool {
	return strings.EqualFold(strings.Trim(written, "\"`[]"), name)
}
