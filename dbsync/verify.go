package dbsync

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/sqlsync-io/sqlsync/dbsync/internal/scan"
	"github.com/sqlsync-io/sqlsync/dbsync/internal/verify"
	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/dialect/sqlite"
	"github.com/sqlsync-io/sqlsync/listener"
)

// What a verification reports.
type (
	// TableReport is one table's result.
	TableReport = verify.Report
	// Difference is a row that is not known to be equal.
	Difference = verify.Difference
	// Verdict is how a table came out.
	Verdict = verify.State
)

// The verdicts.
const (
	Equal     = verify.Equal
	Repaired  = verify.Repaired
	Differs   = verify.Differs
	Unsettled = verify.Unsettled
	Failed    = verify.Failed
)

// VerifiedView shows a source's tables through a listener's options.
type VerifiedView interface {
	verify.View
	// Name returns the name under which a table is shown.
	Name(source event.TableName) event.TableName
	// Recall reports whether a copy, given its entry in listener.Copy.Views, was made with these options.
	Recall(name event.TableName, stamp string) (source event.TableName, current bool)
}

// VerifyOptions are the choices of who runs a verification.
type VerifyOptions struct {
	// Repair has the differences mended.
	Repair bool
	// Timeout bounds each wait for the stream, and for rows to agree.
	Timeout time.Duration
	// Limit is the most rows that are listed for a table.
	Limit int
	// Parallel is the most connections that read a table on each side.
	Parallel int
}

// Verification compares a source's tables with a DBSynchronizer's target. It needs no running
// listener, and learns from the target whether there is one.
type Verification struct {
	VerifyOptions
	// Params are the listener's. Name and Stream may be empty.
	Params    listener.Params
	SourceURL string
	Tables    []event.TableName
	View      VerifiedView
	Log       SourceLog
	// LogOf returns the log of the target, given its URL and any password that replaces the URL's.
	LogOf func(url, password string) SourceLog
}

// SourceLog tells what a source holds for the stream with a given id, as source.Presenter and source.Peeker do.
type SourceLog interface {
	Present(ctx context.Context, stream string, like event.Position) (event.Position, error)
	NothingAfter(ctx context.Context, stream string, applied event.Position, proof string) bool
}

// verifier is a Verification under way.
type verifier struct {
	Verification
	*verify.Comparer
	// sync is never connected. It holds the listener's settings, and names things on the target.
	sync    *Synchronizer
	writers []*writer
	// waysBack are the streams from the target to the source. Only a repair looks for them.
	waysBack []*writer
	// sourceIdentity marks repairs.
	sourceIdentity string
	// sources and targets hold the definitions, by the names on the source.
	sources, targets map[event.TableName]*event.Table
}

// Run returns a report for each table, or an error if it could compare none.
func (job Verification) Run(ctx context.Context) (reports []*TableReport, err error) {
	v := &verifier{Verification: job, Comparer: &verify.Comparer{Timeout: job.Timeout, Limit: job.Limit}}
	if v.sync, err = newSynchronizer(ctx, job.Params); err != nil {
		return nil, err
	}
	if v.Source, err = scan.Open(ctx, scan.Config{URL: job.SourceURL, Dir: job.Params.Dir, Readers: job.Parallel}); err != nil {
		return nil, fmt.Errorf("source: %w", err)
	}
	defer v.Source.Close() //nolint:errcheck // it only reads
	s := v.sync.settings
	if v.Target, err = scan.Open(ctx, scan.Config{URL: s.Target, Password: s.Password, Dir: job.Params.Dir, Readers: job.Parallel}); err != nil {
		return nil, fmt.Errorf("target: %w", err)
	}
	defer v.Target.Close() //nolint:errcheck // it only reads
	if err := v.prepare(ctx); err != nil {
		return nil, err
	}
	for _, name := range v.parentsFirst() {
		if reports = append(reports, v.verifyTable(ctx, name)); ctx.Err() != nil {
			return nil, ctx.Err()
		}
	}
	slices.SortFunc(reports, func(a, b *TableReport) int { return cmp.Compare(a.Table, b.Table) })
	return reports, nil
}

func newSynchronizer(ctx context.Context, params listener.Params) (*Synchronizer, error) {
	made, err := New(ctx, params)
	s, _ := made.(*Synchronizer)
	return s, err
}

func (v *verifier) prepare(ctx context.Context) (err error) {
	if v.sourceIdentity, err = v.Source.Identity(ctx); err != nil {
		return fmt.Errorf("source: %w", err)
	}
	target, err := v.Target.Identity(ctx)
	if err != nil {
		return fmt.Errorf("target: %w", err)
	} else if target == v.sourceIdentity {
		return fmt.Errorf("the target %s is the source itself: give another database as the target", v.sync.db.Address())
	}
	taken := map[event.TableName]event.TableName{}
	for _, name := range v.Tables {
		if other, clash := taken[v.place(name)]; clash {
			return fmt.Errorf("the source's tables %s and %s would both be %s on the target: choose one with --tables", other, name, v.place(name))
		}
		taken[v.place(name)] = name
	}
	v.sources, v.targets = map[event.TableName]*event.Table{}, map[event.TableName]*event.Table{}
	if err := v.describe(ctx, v.Tables); err != nil || !v.Repair {
		return err
	}
	return v.readWaysBack(ctx, target)
}

// place returns the name that a source's table has on the target.
func (v *verifier) place(name event.TableName) event.TableName {
	return v.sync.db.Place(v.View.Name(name))
}

// describe reads the tables' definitions on both sides, and what the target records of its writers.
func (v *verifier) describe(ctx context.Context, names []event.TableName) error {
	places := make([]event.TableName, len(names))
	for i, name := range names {
		places[i] = v.place(name)
	}
	sources, err := v.Source.Describe(ctx, names)
	if err != nil {
		return fmt.Errorf("source: %w", err)
	}
	targets, err := v.Target.Describe(ctx, places)
	if err == nil {
		err = v.readWriters(ctx)
	}
	if err != nil {
		return fmt.Errorf("target: %w", err)
	}
	for i, name := range names {
		v.sources[name], v.targets[name] = named(sources, name), named(targets, places[i])
	}
	return nil
}

func named(tables []*event.Table, name event.TableName) *event.Table {
	is := func(t *event.Table) bool {
		return t.TableName == name || t.Engine == event.SQLite && sqlite.SameName(t.Name, name.Name)
	}
	if i := slices.IndexFunc(tables, is); i >= 0 {
		return tables[i]
	}
	return nil
}

// parentsFirst orders the tables so that a repair finds the rows that a foreign key needs.
func (v *verifier) parentsFirst() (ordered []event.TableName) {
	seen := map[event.TableName]bool{}
	var visit func(name event.TableName)
	visit = func(name event.TableName) {
		t, selected := v.sources[name]
		if !selected || seen[name] {
			return
		}
		if seen[name] = true; t != nil {
			for _, key := range t.ForeignKeys {
				visit(key.Parent)
			}
		}
		ordered = append(ordered, name)
	}
	for _, name := range v.Tables {
		visit(name)
	}
	return ordered
}

// verifyTable tries again where a stream runs, since that may have been about to make or alter the table.
func (v *verifier) verifyTable(ctx context.Context, name event.TableName) *TableReport {
	report := v.compare(ctx, name)
	if report.Error == "" || report.Repaired > 0 {
		return report
	}
	for _, w := range v.writers {
		if running, err := w.Running(ctx); err != nil || !running {
			continue
		}
		if err := w.stream.Await(ctx, v.Timeout); errors.Is(err, verify.ErrUnsettled) {
			report.Note(err.Error())
		} else if err == nil && v.describe(ctx, []event.TableName{name}) == nil {
			return v.compare(ctx, name)
		}
	}
	return report
}

func (v *verifier) compare(ctx context.Context, name event.TableName) *TableReport {
	report, began := v.newReport(name), time.Now()
	job, w, err := v.plan(ctx, name, report)
	if err == nil {
		slow := time.AfterFunc(slowTable, func() { v.Params.Log.Info("comparing", "table", report.Table) })
		err = v.Compare(ctx, job, report)
		if !slow.Stop() {
			v.Params.Log.Info("compared", "table", report.Table, "rows", report.SourceRows, "took", time.Since(began).Round(time.Millisecond))
		}
		if w != nil && report.Missing+report.Extra+report.Changed > report.Repaired {
			if doubt := w.undisturbed(ctx, w.records[v.place(name)]); doubt != nil {
				if err = doubt; report.Repaired == 0 {
					report = v.newReport(name)
				}
			}
		}
	}
	if report.Conclude(err); report.State == Differs && w != nil && !w.running && !v.Repair {
		report.Note("no stream is running, so any changes that it has yet to apply are among the differences")
	}
	if report.Kept > 0 {
		report.Note(fmt.Sprintf("%d rows that only the target has were passed over, since it keeps rows of its own", report.Kept))
	}
	if report.Partial {
		report.Note("so many rows differ that the rest were not counted: sqlsync listener resync is quicker than a repair")
	}
	return report
}

func (v *verifier) newReport(name event.TableName) *TableReport {
	return &TableReport{Table: name.String(), TargetTable: v.place(name).String(), Rows: []Difference{}, Notes: []string{}}
}

// slowTable is how long a table takes before the log mentions it.
const slowTable = 2 * time.Second

func (v *verifier) plan(ctx context.Context, name event.TableName, report *TableReport) (job verify.Job, w *writer, err error) {
	source, target := v.sources[name], v.targets[name]
	if source == nil {
		return job, nil, errors.New("the source no longer has the table")
	} else if target == nil {
		return job, nil, errors.New("the target has no such table: run the stream, which creates it, or leave it out with --tables")
	}
	job = verify.Job{Stream: &verify.Stream{}, KeepsOwn: v.sync.settings.Existing == keepExisting}
	candidates, err := v.writersOf(ctx, v.place(name))
	if err != nil {
		return job, nil, err
	}
	if len(candidates) > 0 {
		w = candidates[0]
		if err := v.refuseUnlike(w, name); err != nil {
			return job, nil, err
		}
		job.KeepsOwn = slices.ContainsFunc(candidates, func(w *writer) bool { return w.records[v.place(name)].Keep })
		if w.followed {
			job.Stream = &w.stream
		}
	}
	if job.Pair, err = verify.NewPair(source, target, v.View, v.sync.settings.Types.Rules); err != nil || !v.Repair {
		return job, w, err
	}
	if len(candidates) > 1 && !w.running {
		report.Note("nothing is repaired, since several streams have written the table: run the one that is current, and repair beside it")
	} else {
		job.Mender = &mender{verifier: v, writer: w, source: name, pair: job.Pair, report: report}
	}
	return job, w, nil
}

// refuseUnlike fails for a table that is not meant to equal the source's as it is shown here.
func (v *verifier) refuseUnlike(w *writer, name event.TableName) error {
	r := w.records[v.place(name)]
	if _, current := v.View.Recall(v.View.Name(name), r.View); !current {
		return errors.New("the table was copied with other filters, masks, columns or key for masks than are given here: " +
			"run sqlsync verify -c FILE with the stream's own config and key")
	}
	if r.Pending != nil {
		return fmt.Errorf("%w: a schema change is under way: let the stream finish it, and verify again", verify.ErrUnsettled)
	}
	if r.Phase == loading && (w.running || !r.Voided) {
		return fmt.Errorf("%w: its copy is not finished: let the stream finish it, and verify again", verify.ErrUnsettled)
	}
	return nil
}
