package cli

import (
	"fmt"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/sqlsync-io/sqlsync/internal/plain"
)

// What fills an empty cell, and one whose figure nobody has measured.
const (
	none    = "-"
	unknown = "?"
)

func yesOrNo(b bool) string {
	if b {
		return "yes"
	}
	return "no"
}

func count(n uint64) string { return humanize.Comma(int64(n)) }

func secondsText(seconds float64) string {
	d := time.Duration(seconds * float64(time.Second))
	if d < 10*time.Second {
		return d.Round(100 * time.Millisecond).String()
	}
	return d.Round(time.Second).String()
}

func timeText(t time.Time) string {
	if t.IsZero() {
		return none
	}
	return t.Format(time.RFC3339)
}

// problemText is a paragraph for each problem that is not empty.
func problemText(name string, problems ...string) (text string) {
	for _, problem := range problems {
		if problem != "" {
			text += "\n" + plain.Lines(name+": "+problem) + "\n"
		}
	}
	return text
}

func table(rows [][]string) string {
	var text strings.Builder
	columns := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		for i, cell := range row {
			row[i] = plain.Line(cell)
		}
		_, _ = fmt.Fprintln(columns, strings.Join(row, "\t")) // a Builder never fails
	}
	_ = columns.Flush()
	return text.String()
}

func counted(n int, noun string) string {
	if n == 0 {
		return "no " + noun + "s"
	}
	return english.Plural(n, noun, "")
}
