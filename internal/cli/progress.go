package cli

import (
	"context"
	"fmt"
	"io"
	"math"
	"strings"
	"time"

	"github.com/schollz/progressbar/v3"

	"github.com/sqlsync-io/sqlsync/connection"
	"github.com/sqlsync-io/sqlsync/internal/dispatch"
	"github.com/sqlsync-io/sqlsync/internal/status"
)

const (
	barInterval     = 100 * time.Millisecond
	barIdleInterval = time.Second
	logInterval     = 5 * time.Second
)

// copying sums the copies that are under way; expected is also set for one that has not begun.
func copying(report status.Node) (sum status.Copy, expected bool) {
	for _, g := range report.Groups {
		for _, l := range g.Listeners {
			if l.State == dispatch.Copying || l.State == dispatch.Running && l.Copy.Unfinished() {
				expected = true
				sum.Tables += l.Copy.Tables
				sum.TablesDone += l.Copy.TablesDone
				sum.Rows += l.Copy.Rows
				sum.EstimatedRows += l.Copy.EstimatedRows
				sum.SecondsLeft = max(sum.SecondsLeft, l.Copy.SecondsLeft)
			}
		}
	}
	return sum, expected
}

// showProgress reports on copies until ctx ends.
func (a *app) showProgress(ctx context.Context, report func() status.Node) {
	if a.console.terminal {
		a.drawProgress(ctx, report)
		return
	}
	for connection.Sleep(ctx, logInterval) == nil {
		if c, _ := copying(report()); c.Unfinished() {
			log := a.log.With("tables", fmt.Sprintf("%d/%d", c.TablesDone, c.Tables), "rows", c.Rows, "estimated_rows", c.EstimatedRows)
			if c.SecondsLeft > 0 {
				log = log.With("left", time.Duration(math.Ceil(c.SecondsLeft))*time.Second)
			}
			log.Info("copying")
		}
	}
}

func (a *app) drawProgress(ctx context.Context, report func() status.Node) {
	defer a.console.showBar("")
	var bar copyBar
	for interval := barInterval; connection.Sleep(ctx, interval) == nil; {
		c, expected := copying(report())
		if interval = barIdleInterval; expected {
			interval = barInterval
		}
		a.console.showBar(bar.render(c))
	}
}

// copyBar draws a copy's progress: a bar while the source's estimate is credible, else a spinner.
type copyBar struct {
	bar       *progressbar.ProgressBar
	estimated bool
}

func (b *copyBar) render(c status.Copy) string {
	if c.Tables == 0 {
		b.bar = nil
		return ""
	}
	estimated := c.EstimatedRows > 0 && c.Rows <= c.EstimatedRows+c.EstimatedRows/10
	// The bar never fills, because indexes follow the rows.
	total := max(c.EstimatedRows, c.Rows) + 1
	if !estimated {
		total = -1
	}
	if b.bar == nil || estimated != b.estimated {
		b.estimated, b.bar = estimated, progressbar.NewOptions64(total,
			progressbar.OptionSetWriter(io.Discard), progressbar.OptionSetWidth(20), progressbar.OptionSetSpinnerChangeInterval(0))
	}
	if estimated {
		b.bar.ChangeMax64(total)
		_ = b.bar.Set64(c.Rows) // fails only past the total
	}
	b.bar.Describe("copying: " + copyText(c))
	return strings.TrimSpace(b.bar.String())
}
