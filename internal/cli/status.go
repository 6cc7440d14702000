package cli

import (
	"cmp"
	"fmt"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/sqlsync-io/sqlsync/internal/admin"
	"github.com/sqlsync-io/sqlsync/internal/dispatch"
	"github.com/sqlsync-io/sqlsync/internal/node"
)

// none fills an empty cell.
const none = "-"

func statusCommand() *cobra.Command {
	return inquiry("status", "Show the groups and their listeners", admin.Client.Status, statusText)
}

// problemText is a paragraph for each problem that is not empty.
func problemText(name string, problems ...string) (text string) {
	for _, problem := range problems {
		if problem != "" {
			text += "\n" + printableLines(name+": "+problem) + "\n"
		}
	}
	return text
}

func yesOrNo(b bool) string {
	if b {
		return "yes"
	}
	return "no"
}

// statusText is a table of groups, a table of listeners, and a line for each problem.
func statusText(status node.Status) string {
	groups := [][]string{{"GROUP", "ACTIVE", "STANDBY", "REDUNDANT", "EPOCH", "SOURCE", "CONNECTION", "LOG KEPT", "QUEUE"}}
	listeners := [][]string{{"LISTENER", "STATE", "CONNECTION", "QUEUED", "LAG", "CONFLICTS", "DEAD LETTERS"}}
	problems := problemText("problem", status.Problems...)
	for _, g := range status.Groups {
		queue := byteCount(g.Queue.DiskBytes)
		if g.Queue.Paused {
			queue += " (full: capture is paused)"
		}
		groups = append(groups, []string{
			g.Name, cmp.Or(g.Active, none), cmp.Or(g.Standby, none), yesOrNo(g.Redundant), fmt.Sprint(g.Epoch),
			cmp.Or(g.Source.Name, none), string(g.Source.Connection), byteCount(g.Source.RetainedBytes), queue,
		})
		problems += problemText(g.Name, g.Problems...) + problemText(g.Name, g.Source.Error, g.Queue.Error)
		for _, l := range g.Listeners {
			name, state := g.Name+"/"+l.Name, string(l.State)
			if l.State == dispatch.Copying && l.Copy.Tables > 0 {
				state += " (" + copyText(l.Copy) + ")"
			}
			lag := time.Duration(l.LagSeconds * float64(time.Second)).Round(100 * time.Millisecond)
			listeners = append(listeners, []string{name, state, string(l.Connection), fmt.Sprint(l.QueuedEvents), lag.String(), fmt.Sprint(l.Conflicts), fmt.Sprint(l.DeadLetters)})
			problems += problemText(name, l.Error, l.Alert)
		}
	}
	return table(groups) + "\n" + table(listeners) + problems
}

func byteCount(n int64) string { return humanize.IBytes(uint64(max(n, 0))) }

func copyText(c node.CopyStatus) string {
	return fmt.Sprintf("%d/%d tables, %s rows", c.TablesDone, c.Tables, humanize.Comma(c.Rows))
}

func table(rows [][]string) string {
	var text strings.Builder
	columns := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		for i, cell := range row {
			row[i] = printable(cell)
		}
		_, _ = fmt.Fprintln(columns, strings.Join(row, "\t")) // a Builder never fails
	}
	_ = columns.Flush()
	return text.String()
}
