package dbsync

import (
	"fmt"
	"slices"
	"strings"

	"github.com/sqlsync-io/sqlsync/dbsync/internal/convert"
	"github.com/sqlsync-io/sqlsync/dbsync/internal/schema"
	"github.com/sqlsync-io/sqlsync/dbsync/internal/target"
	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/finding"
)

// fitting gathers the columns whose values may not fit the target.
type fitting struct {
	*Synchronizer
	designer schema.Designer
	found    []error
	// shared holds the risks that no wider column would end, each with its columns. Most come with
	// the pair of engines, and so with many columns.
	shared []sharedRisk
}

type sharedRisk struct {
	convert.Risk
	columns []string
}

// review takes the target's table, or nil if it is going to be created.
func (f *fitting) review(source *event.Table, existing *target.Description) {
	preview, err := f.designer.Preview(source)
	if err != nil {
		f.found = append(f.found, err)
		return
	}
	designed := convert.ReviewColumns(source, preview.Table, f.settings.Types.Rules)
	if existing == nil {
		for _, r := range designed {
			f.share(source, r.Column, r.Risks...)
		}
		return
	}
	for _, r := range convert.ReviewColumns(source, existing.Table, f.settings.Types.Rules) {
		var inherent []convert.Risk
		if i := slices.IndexFunc(designed, func(d convert.Review) bool { return d.Column == r.Column }); i >= 0 {
			inherent = designed[i].Risks
		}
		avoidable := slices.DeleteFunc(slices.Clone(r.Risks), func(risk convert.Risk) bool {
			return risk.Ruled || slices.ContainsFunc(inherent, func(other convert.Risk) bool { return strings.EqualFold(other.Value, risk.Value) })
		})
		sql := preview.AddSQL(r.Column)
		if place := slices.IndexFunc(existing.Columns, func(c event.Column) bool { return strings.EqualFold(c.Name, r.Column) }); !r.Missing {
			sql = preview.AlterSQL(existing.Columns[place], r.Column, !slices.Equal(avoidable, []convert.Risk{convert.NullRisk}))
		}
		switch {
		case r.Refusal != nil:
			// To a table that is the listener's already, the stream brings the source's change.
			if f.tables[source.TableName] == nil {
				f.found = append(f.found, mended(r.Refusal, sql))
			}
		case len(avoidable) > 0:
			risk := avoidable[0]
			f.found = append(f.found, finding.Warn(mended(
				fmt.Errorf("table %q, column %q: a value that %s would hold the listener; %s", source, r.Column, risk.Value, risk.Remedy), sql)))
			f.share(source, r.Column, inherent...)
		default:
			f.share(source, r.Column, r.Risks...)
		}
	}
}

func mended(problem error, sql string) error {
	if sql == "" {
		return problem
	}
	return fmt.Errorf("%w. To make it as the source has it, run %w", problem, finding.SQL(sql))
}

func (f *fitting) share(table *event.Table, column string, risks ...convert.Risk) {
	for _, risk := range risks {
		i := slices.IndexFunc(f.shared, func(s sharedRisk) bool { return s.Risk == risk })
		if i < 0 {
			i, f.shared = len(f.shared), append(f.shared, sharedRisk{Risk: risk})
		}
		f.shared[i].columns = append(f.shared[i].columns, table.String()+"."+column)
	}
}

func (f *fitting) findings() []error {
	for _, s := range f.shared {
		if !s.Ruled {
			s.Remedy += ", which params.types.columns does for a table that sqlsync creates"
		}
		f.found = append(f.found, finding.Warnf("in %s, a value that %s would hold the listener; %s", listSome(s.columns), s.Value, s.Remedy))
	}
	return f.found
}
