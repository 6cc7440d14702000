package main

import (
	"fmt"
	"math"
	"os"
	"slices"
	"strings"
	"text/tabwriter"
	"time"
)

// result is one run's measurement of sqlsync and of at most one peer.
type result struct {
	// variant tells apart the ways in which one workload runs sqlsync.
	variant     string
	sqlsync     cost
	peer        string
	peerElapsed time.Duration
	note        string
}

func (r result) String() string {
	text := fmt.Sprintf("sqlsync %.2f s, %.0f MiB", r.sqlsync.elapsed.Seconds(), mebibytes(r.sqlsync.peakMemory))
	if r.peer != "" {
		text += fmt.Sprintf("; %s %.2f s", r.peer, r.peerElapsed.Seconds())
	}
	return strings.TrimSuffix(text+"; "+r.note, "; ")
}

// row is every run of one workload against one peer.
type row struct {
	workload string
	runs     []result
}

// median returns the median of one of the runs' times, in seconds.
func (r row) median(of func(result) time.Duration) float64 {
	var times []time.Duration
	for _, run := range r.runs {
		times = append(times, of(run))
	}
	slices.Sort(times)
	return (times[(len(times)-1)/2] + times[len(times)/2]).Seconds() / 2
}

// printReport shows median times and the highest memory of any run. A ratio above 1 means that
// sqlsync is the faster.
func printReport(rows []row) error {
	lines := []string{"workload\tsqlsync s\tCPU s\tpeak MiB\tpeer\tpeer s\tratio"}
	var notes, families []string
	ratios := map[string][]float64{}
	for _, r := range rows {
		var peak int64
		for _, run := range r.runs {
			peak = max(peak, run.sqlsync.peakMemory)
			if run.note != "" {
				notes = append(notes, r.workload+": "+run.note)
			}
		}
		elapsed := r.median(func(run result) time.Duration { return run.sqlsync.elapsed })
		cpu := r.median(func(run result) time.Duration { return run.sqlsync.cpu })
		comparison := "-\t-\t-"
		if peer := r.runs[0].peer; peer != "" {
			peerElapsed := r.median(func(run result) time.Duration { return run.peerElapsed })
			comparison = fmt.Sprintf("%s\t%.2f\t%.2f", peer, peerElapsed, peerElapsed/elapsed)
			family, _, _ := strings.Cut(r.workload, "/")
			family = strings.TrimSpace(family+" "+r.runs[0].variant) + " against " + peer
			if ratios[family] == nil {
				families = append(families, family)
			}
			ratios[family] = append(ratios[family], peerElapsed/elapsed)
		}
		lines = append(lines, fmt.Sprintf("%s\t%.2f\t%.2f\t%.0f\t%s", r.workload, elapsed, cpu, mebibytes(peak), comparison))
	}
	lines = append(lines, "")
	for _, family := range families {
		if all := ratios[family]; len(all) > 1 {
			lines = append(lines, fmt.Sprintf("%s: geometric mean %.2f, lowest %.2f", family, geometricMean(all), slices.Min(all)))
		}
	}
	out := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	if _, err := fmt.Fprintln(out, strings.Join(append(lines, notes...), "\n")); err != nil {
		return err
	}
	return out.Flush()
}

func geometricMean(values []float64) float64 {
	product := 1.0
	for _, value := range values {
		product *= value
	}
	return math.Pow(product, 1/float64(len(values)))
}

func mebibytes(bytes int64) float64 { return float64(bytes) / (1 << 20) }
