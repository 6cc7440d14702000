package cli

import (
	"fmt"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/sqlsync-io/sqlsync/dbsync"
	"github.com/sqlsync-io/sqlsync/internal/plain"
	"github.com/sqlsync-io/sqlsync/internal/verification"
)

// verifiedText shows each listener's tables, and then what is wrong with each.
func verifiedText(results []verification.Result, named bool) string {
	var sections []string
	for _, result := range results {
		if len(result.Tables) == 0 {
			continue
		}
		rows := [][]string{{"TABLE", "SOURCE ROWS", "TARGET ROWS", "MISSING", "EXTRA", "CHANGED", "RESULT"}}
		var details []string
		for _, t := range result.Tables {
			row := []string{t.Table}
			for _, n := range []int64{t.SourceRows, t.TargetRows, t.Missing, t.Extra, t.Changed} {
				row = append(row, humanize.Comma(n))
			}
			if rows = append(rows, append(row, verdictText(t))); len(t.Rows)+len(t.Notes) > 0 || t.Error != "" {
				details = append(details, differencesText(t))
			}
		}
		summary := table(rows)
		if named {
			summary = plain.Line(result.Group+"/"+result.Listener) + "\n" + summary
		}
		sections = append(append(sections, summary), details...)
	}
	return strings.Join(sections, "\n")
}

func verdictText(t *dbsync.TableReport) string {
	text := string(t.State)
	if t.State != dbsync.Repaired && t.Repaired > 0 {
		text += ", " + humanize.Comma(t.Repaired) + " repaired"
	}
	if t.Unsettled > 0 {
		text += " (" + humanize.Comma(t.Unsettled) + " not settled)"
	}
	return text
}

func differencesText(t *dbsync.TableReport) string {
	text := plain.Line(t.Table) + ":\n"
	rows := [][]string{{"", "ROW", "KEY", "COLUMN", "SOURCE", "TARGET"}}
	var remarks []string
	for _, d := range t.Rows {
		kind, key := d.Kind, keyText(d)
		if d.Copies > 1 {
			kind += " ×" + humanize.Comma(d.Copies)
		}
		if d.Repaired {
			kind += ", repaired"
		}
		if len(d.Columns) == 0 {
			rows = append(rows, []string{"", kind, key, none, none, none})
		}
		for _, c := range d.Columns {
			rows = append(rows, []string{"", kind, key, c.Name, string(c.Source), string(c.Target)})
		}
		if d.Problem != "" {
			remarks = append(remarks, key+": "+d.Problem)
		}
	}
	if len(t.Rows) > 0 {
		if text += table(rows); t.Unlisted > 0 {
			text += fmt.Sprintf("  and %s more; --limit lists more\n", humanize.Comma(t.Unlisted))
		}
	}
	for _, remark := range append(append(remarks, t.Notes...), t.Error) {
		if remark != "" {
			text += "  " + plain.Line(remark) + "\n"
		}
	}
	return text
}

func keyText(d dbsync.Difference) string {
	parts := make([]string, len(d.Key))
	for i, f := range d.Key {
		parts[i] = f.Name + "=" + string(f.Value)
	}
	return strings.Join(parts, ", ")
}

// verifiedFailure sums up results that are not all equal.
func verifiedFailure(results []verification.Result, repairing bool) string {
	var lines, parts []string
	tables := map[dbsync.Verdict]int{}
	for _, result := range results {
		if result.Error != "" && len(results) > 1 {
			lines = append(lines, fmt.Sprintf("%s/%s: %s", result.Group, result.Listener, result.Error))
		} else if result.Error != "" {
			lines = append(lines, result.Error)
		}
		for _, t := range result.Tables {
			tables[t.State]++
		}
	}
	say := func(v dbsync.Verdict, one, several string) {
		if tables[v] > 0 {
			parts = append(parts, english.Plural(tables[v], "table "+one, "tables "+several))
		}
	}
	say(dbsync.Failed, "could not be verified", "could not be verified")
	say(dbsync.Unsettled, "is not settled", "are not settled")
	if repairing {
		say(dbsync.Differs, "still differs", "still differ")
	} else {
		say(dbsync.Differs, "differs: --repair mends it", "differ: --repair mends them")
	}
	if parts != nil {
		lines = append(lines, strings.Join(parts, "; "))
	}
	return strings.Join(lines, "\n")
}
