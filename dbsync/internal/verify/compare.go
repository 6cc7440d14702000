package verify

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sqlsync-io/sqlsync/dbsync/internal/scan"
	"github.com/sqlsync-io/sqlsync/event"
)

const (
	// groupRows is how many rows of unequal buckets one pass tells apart.
	groupRows = 150_000
	// mostDifferences is where a comparison that does not repair leaves a table.
	mostDifferences = 100_000
	// keylessTries is how often a table without a key is read while it changes and no stream runs.
	keylessTries = 3
)

// Comparer compares tables one after the other.
type Comparer struct {
	Source, Target *scan.Database
	// Timeout bounds each wait for the stream, and for rows to agree.
	Timeout time.Duration
	// Limit is the most rows that a Report lists.
	Limit int

	tally tally
}

// Job is one table's comparison.
type Job struct {
	*Pair
	Stream *Stream
	// KeepsOwn is set if rows that only the target has are no difference.
	KeepsOwn bool
	// Mender is nil unless differences are to be repaired.
	Mender Mender
}

// comparison is a Job under way.
type comparison struct {
	*Comparer
	Job
	report *Report
}

// Compare fills in a report. What it found before an error stays there.
func (c *Comparer) Compare(ctx context.Context, job Job, report *Report) error {
	t := &comparison{c, job, report}
	for try := 1; ; try++ {
		groups, err := t.sumUp(ctx)
		if err != nil || groups == nil {
			return err
		}
		live, err := t.Stream.Running(ctx)
		if err != nil {
			return err
		}
		if live && len(groups) > 1 && try == 1 { // most of it may be lag
			if err := t.Stream.Await(ctx, t.Timeout); err != nil {
				return err
			}
			continue
		}
		if err := t.examine(ctx, groups); err != nil || t.Key != nil || !report.agrees() {
			return err
		}
		// A row without a key cannot be followed through a change. Only a stream vouches for what it became.
		if live {
			return t.Stream.Await(ctx, t.Timeout)
		} else if report.Kept > 0 || report.Repaired > 0 {
			return nil
		} else if try == keylessTries {
			return fmt.Errorf("%w: the table has no key and keeps changing, and no stream is running", ErrUnsettled)
		}
	}
}

func (t *comparison) database(s side) *scan.Database {
	if s == onSource {
		return t.Source
	}
	return t.Target
}

func (s side) explain(err error) error {
	if err == nil || errors.Is(err, context.Canceled) {
		return err
	}
	return fmt.Errorf("%s: %w", [...]string{"source", "target"}[s], err)
}

func onBothSides(ctx context.Context, work func(context.Context, side) error) error {
	both, ctx := errgroup.WithContext(ctx)
	for _, s := range []side{onSource, onTarget} {
		both.Go(func() error { return s.explain(work(ctx, s)) })
	}
	return both.Wait()
}

// signed returns what the reader's row adds to the difference between the sides.
func (r *reader) signed() digest {
	sum := digestOf(r.spelled)
	if r.side == onTarget {
		return sum.negated()
	}
	return sum
}

// sumUp is the first pass. It returns the buckets that differ.
func (t *comparison) sumUp(ctx context.Context) ([][]uint32, error) {
	if clear(t.tally.buckets); t.tally.buckets == nil {
		t.tally.buckets = make([]bucket, bucketCount)
	}
	var rows [2]int64
	err := onBothSides(ctx, func(ctx context.Context, s side) error {
		q := t.queries[s]
		q.Opaque = t.opaque
		var counters []*counter
		err := t.database(s).Scan(ctx, q, func() scan.Emit {
			r, c := t.newReader(s), &counter{tally: &t.tally}
			counters = append(counters, c)
			return func(row event.Row) error {
				shown, err := r.take(row)
				if shown {
					c.add(bucketOf(r.identity), r.signed())
				}
				return err
			}
		})
		for _, c := range counters {
			c.flush()
			rows[s] += c.rows
		}
		return err
	})
	t.report.SourceRows, t.report.TargetRows = rows[onSource], rows[onTarget]
	return t.tally.unequal(groupRows), err
}

func (t *comparison) examine(ctx context.Context, groups [][]uint32) error {
	for i, group := range groups {
		applied, err := t.Stream.applied(ctx)
		if err != nil {
			return err
		}
		suspects, err := t.tellApart(ctx, group)
		if err != nil {
			return err
		}
		if found := len(suspects); t.KeepsOwn {
			suspects = slices.DeleteFunc(suspects, func(l *lead) bool { return !l.sourced })
			t.report.Kept += int64(found - len(suspects))
		}
		for batch := range slices.Chunk(suspects, min(watchedRows, watchedValues/len(t.Columns))) {
			if err := t.resolve(ctx, batch); err != nil {
				return err
			}
		}
		if err := t.doubtLookups(ctx, group, suspects, applied); err != nil {
			return err
		}
		if r := t.report; i < len(groups)-1 && r.Missing+r.Extra+r.Changed+r.Unsettled-r.Repaired >= mostDifferences {
			r.Partial = true
			break
		}
	}
	return nil
}

// doubtLookups reads a group once more if lookups have cleared rows that the stream cannot have
// mended, since it has stood at one position. A damaged index shows other rows than its table holds.
func (t *comparison) doubtLookups(ctx context.Context, group []uint32, suspects []*lead, was event.Position) error {
	cleared := map[digest]digest{}
	for _, l := range suspects {
		if l.cleared && !l.written {
			cleared[l.id] = l.sum
		}
	}
	if now, err := t.Stream.applied(ctx); err != nil || now != was || len(cleared) == 0 {
		return err
	}
	again, err := t.tellApart(ctx, group)
	if err == nil && slices.ContainsFunc(again, func(l *lead) bool { return cleared[l.id] == l.sum }) {
		return fmt.Errorf("%w: rows differ when the tables are read whole, but not when they are looked up: check the indexes on both sides", ErrUnsettled)
	}
	return err
}

// lead is a row whose digests have not cancelled out.
type lead struct {
	id, sum  digest
	locators [2]event.Row
	// sourced is set if the source had a row of this identity.
	sourced bool
	// cleared is set once the row has been seen to agree, and written once a repair of it is committed.
	cleared, written bool
}

// tellApart is the second pass. It returns the rows of some buckets that differ now.
func (t *comparison) tellApart(ctx context.Context, group []uint32) ([]*lead, error) {
	wanted := make([]bool, bucketCount)
	for _, bucket := range group {
		wanted[bucket] = true
	}
	var mu sync.Mutex
	leads := map[digest]*lead{}
	note := func(r *reader, raw event.Row) {
		id, sum := digestOf(r.identity), r.signed()
		mu.Lock()
		defer mu.Unlock()
		l := leads[id]
		if l == nil {
			leads[id] = &lead{id: id, sum: sum, locators: r.locate(raw), sourced: r.side == onSource}
		} else if l.sum = l.sum.plus(sum); l.sum == (digest{}) {
			delete(leads, id)
		} else if r.side == onSource {
			l.locators, l.sourced = r.locate(raw), true
		}
	}
	err := onBothSides(ctx, func(ctx context.Context, s side) error {
		return t.database(s).Scan(ctx, t.queries[s], func() scan.Emit {
			r := t.newReader(s)
			return func(row event.Row) error {
				shown, err := r.take(row)
				if shown && wanted[bucketOf(r.identity)] {
					note(r, row)
				}
				return err
			}
		})
	})
	// A value starts with its length, so natural numbers come in their order.
	return slices.SortedFunc(maps.Values(leads), func(a, b *lead) int { return slices.Compare(a.locators[onTarget], b.locators[onTarget]) }), err
}
