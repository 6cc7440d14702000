package cli

import (
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/schollz/progressbar/v3"

	"github.com/sqlsync-io/sqlsync/connection"
	"github.com/sqlsync-io/sqlsync/internal/dispatch"
	"github.com/sqlsync-io/sqlsync/internal/node"
)

const (
	barInterval     = 100 * time.Millisecond
	barIdleInterval = time.Second
	logInterval     = 5 * time.Second
)

// copying sums the copies that are under way.
func copying(status node.Status) (sum node.CopyStatus, expected bool) {
	for _, g := range status.Groups {
		for _, l := range g.Listeners {
			if l.State == dispatch.Copying {
				expected = true
				sum.Tables += l.Copy.Tables
				sum.TablesDone += l.Copy.TablesDone
				sum.Rows += l.Copy.Rows
				sum.EstimatedRows += max(l.Copy.EstimatedRows, l.Copy.Rows)
			}
		}
	}
	return sum, expected
}

// showProgress reports on copies until ctx ends.
func (a *app) showProgress(ctx context.Context, status func() node.Status) {
	if a.console.terminal {
		a.drawProgress(ctx, status)
		return
	}
	for connection.Sleep(ctx, logInterval) == nil {
		if c, _ := copying(status()); c.TablesDone < c.Tables {
			a.log.Info("copying", "tables", fmt.Sprintf("%d/%d", c.TablesDone, c.Tables), "rows", c.Rows, "estimated_rows", c.EstimatedRows)
		}
	}
}

func (a *app) drawProgress(ctx context.Context, status func() node.Status) {
	defer a.console.showBar("")
	var bar *progressbar.ProgressBar
	for interval := barInterval; connection.Sleep(ctx, interval) == nil; {
		c, expected := copying(status())
		if interval = barIdleInterval; expected {
			interval = barInterval
		}
		if c.Tables == 0 {
			bar = nil
			a.console.showBar("")
			continue
		}
		// The bar never fills: the total is an estimate, and indexes follow the rows.
		total := c.EstimatedRows + 1
		if bar == nil {
			bar = progressbar.NewOptions64(total, progressbar.OptionSetWriter(io.Discard), progressbar.OptionSetWidth(20))
		}
		bar.ChangeMax64(total)
		_ = bar.Set64(c.Rows) // fails only past the total
		bar.Describe("copying: " + copyText(c))
		a.console.showBar(strings.TrimSpace(bar.String()))
	}
}
