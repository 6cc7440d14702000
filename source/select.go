package source

import (
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/sqlsync-io/sqlsync/event"
)

// UnknownTableError reports a table that is named outright but is not on the source.
type UnknownTableError struct {
	Pattern string
	Nearest string // empty if the source shows no table at all
}

func (e *UnknownTableError) Error() string {
	if e.Nearest == "" {
		return fmt.Sprintf("table %q is not on the source, which shows no tables: check the database in the URL and the user's privileges", e.Pattern)
	}
	return fmt.Sprintf("table %q is not on the source: did you mean %q? Names are case-sensitive", e.Pattern, e.Nearest)
}

// Select returns the selected tables among those that exist, sorted. If a table that is named
// outright does not exist, it returns the others together with an *UnknownTableError.
func Select(selection event.Selection, existing []event.TableName) ([]event.TableName, error) {
	selected := slices.DeleteFunc(slices.Clone(existing), func(t event.TableName) bool { return !selection.Matches(t) })
	slices.SortFunc(selected, event.TableName.Compare)
	for _, pattern := range selection {
		if name, exact := pattern.Literal(); exact && !pattern.IsOptional() && !slices.ContainsFunc(selected, pattern.Matches) {
			return selected, &UnknownTableError{Pattern: pattern.String(), Nearest: nearest(name, existing)}
		}
	}
	return selected, nil
}

func nearest(wanted event.TableName, existing []event.TableName) string {
	if len(existing) == 0 {
		return ""
	}
	distance := func(t event.TableName) int {
		return levenshtein.ComputeDistance(strings.ToLower(wanted.Name), strings.ToLower(t.Name))
	}
	best := slices.MinFunc(existing, func(a, b event.TableName) int { return distance(a) - distance(b) })
	if best.InDefaultSchema() {
		return best.Name
	}
	return best.String()
}
