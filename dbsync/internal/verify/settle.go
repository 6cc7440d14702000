package verify

import (
	"context"
	"slices"
	"time"

	"github.com/sqlsync-io/sqlsync/connection"
)

// A difference is real if the source stays as it is while the stream catches up with it, and the target
// still differs. A row can change and change back between two looks, so that must happen provingMarks
// times in a row, and on a busy source over provingLooks looks.
const (
	provingMarks = 3
	provingLooks = 24
	// mostVersions is how many of the source's versions of the suspects are remembered.
	mostVersions = 250_000
)

// trial is the evidence that a suspect differs.
type trial struct {
	// was holds each side's state when the trial began, without its row.
	was [2]state
	// open is set while the difference stands: in the number of copies, or else in the wrong columns.
	open  bool
	wrong []int
	// marks is how many had been set before it began, and looks how many it has had.
	marks, looks int
	running      bool
}

// watch is the settling of one batch of suspects.
type watch struct {
	*comparison
	*clock
	// versions holds each suspect's identity plus each state that the source was seen to give it. A
	// target that shows one of them is right, and at most late.
	versions map[digest]struct{}
	// stirs counts the looks at which the source showed new versions, the last of them at stirredAt.
	stirs     int
	stirredAt time.Time
}

// verdict is how a batch came out. The other suspects have been seen to agree.
type verdict struct {
	different, unsettled []*suspect
}

// settle watches suspects until each is seen to agree or to differ, or time is up.
func (t *comparison) settle(ctx context.Context, suspects []*suspect) (v verdict, err error) {
	w := &watch{comparison: t, clock: t.Stream.newClock(t.Timeout), versions: map[digest]struct{}{}}
	suspects = slices.Clone(suspects)
	for _, x := range suspects {
		if x.trial = (trial{}); x.written {
			w.remember(x)
		}
	}
	var overtime int // the looks that have been allowed past the timeout, which slow scans need
	for len(suspects) > 0 {
		if err := w.lookAtSource(ctx, suspects); err != nil {
			return v, err
		}
		late := w.expired()
		suspects = slices.DeleteFunc(suspects, func(x *suspect) bool {
			proven := w.proven(x, late)
			if proven {
				v.different = append(v.different, x)
			}
			return proven
		})
		if late && len(suspects) > 0 {
			if overtime++; overtime > 1 && w.pending && w.stalled || overtime > 2*provingMarks+1 {
				v.unsettled = suspects
				t.report.Note(w.delay())
				break
			}
		}
		if suspects, err = w.lookAtTarget(ctx, suspects); err != nil {
			return v, err
		}
		// A row that is rewritten all the time agrees only if the source is seen at the right moment.
		if pause := w.pause(late); pause > 0 && len(suspects) > 0 {
			if err := connection.Sleep(ctx, pause); err != nil {
				return v, err
			}
		}
	}
	return v, nil
}

func (w *watch) pause(late bool) time.Duration {
	switch {
	case late:
		return time.Until(w.markedAt.Add(markEvery))
	case w.running && w.stirs > 1 && time.Since(w.stirredAt) < markEvery:
		return 0
	}
	return restBetween
}

func (w *watch) remember(x *suspect) {
	if len(w.versions) == mostVersions {
		clear(w.versions)
	}
	w.versions[x.id.plus(x.now[onSource].sum)] = struct{}{}
}

func (w *watch) lookAtSource(ctx context.Context, suspects []*suspect) error {
	if err := w.look(ctx, onSource, suspects); err != nil {
		return err
	}
	known := len(w.versions)
	for _, x := range suspects {
		w.remember(x)
		x.review(onSource)
	}
	if len(w.versions) != known {
		w.stirs, w.stirredAt = w.stirs+1, time.Now()
	}
	return nil
}

// lookAtTarget returns the suspects that do not agree.
func (w *watch) lookAtTarget(ctx context.Context, suspects []*suspect) ([]*suspect, error) {
	if len(suspects) == 0 {
		return nil, nil
	}
	marks := w.marks
	if err := w.tick(ctx); err != nil {
		return nil, err
	}
	if err := w.look(ctx, onTarget, suspects); err != nil {
		return nil, err
	}
	before := len(suspects)
	suspects = slices.DeleteFunc(suspects, func(x *suspect) bool {
		x.cleared = w.agrees(x)
		return x.cleared
	})
	// Something other than a stream of sqlsync's may be catching up.
	moving := !w.running && len(suspects) < before
	for _, x := range suspects {
		if x.review(onTarget); !x.open || moving || x.running != w.running {
			x.begin(marks, w.running)
		}
		x.looks++
	}
	return suspects, nil
}

// agrees reports whether the target shows a suspect as the source has had it.
func (w *watch) agrees(x *suspect) bool {
	source, target := &x.now[onSource], &x.now[onTarget]
	if w.Key == nil && w.running && target.copies > 0 {
		// One copy too many or too few looks like another moment, so the number must rest.
		return source.copies == target.copies && x.open && x.running && w.passed > x.marks
	}
	_, known := w.versions[x.id.plus(target.sum)]
	return known
}

func (x *suspect) begin(marks int, running bool) {
	source, target := x.now[onSource], x.now[onTarget]
	source.row, target.row = nil, nil
	x.trial = trial{was: [2]state{source, target}, open: true, wrong: differing(&source, &target), marks: marks, running: running}
}

// review keeps of a trial what the last look at a side bears out. With no stream to bring them,
// the source's changes excuse nothing.
func (x *suspect) review(s side) {
	now, was := &x.now[s], &x.was[s]
	switch {
	case !x.open, s == onSource && !x.running:
	case now.copies != was.copies:
		x.open = false
	case x.wrong != nil:
		x.wrong = slices.DeleteFunc(x.wrong, func(i int) bool { return now.columns[i] != was.columns[i] })
		x.open = len(x.wrong) > 0
	}
}

// differs reports whether a trial that stands is about a difference.
func (x *suspect) differs() bool {
	return x.open && (x.wrong != nil || x.was[onSource].copies != x.was[onTarget].copies)
}

func (w *watch) proven(x *suspect, late bool) bool {
	return x.differs() && w.passed-x.marks >= provingMarks && (x.looks >= provingLooks || !w.busy || late)
}
