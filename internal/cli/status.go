package cli

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/sqlsync-io/sqlsync/internal/admin"
	"github.com/sqlsync-io/sqlsync/internal/dispatch"
	"github.com/sqlsync-io/sqlsync/internal/node"
)

func statusCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{Use: "status", Short: "Show a node's groups and listeners", Args: argumentCount(0, 0)}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return remote(cmd, func(client admin.Client, _ []string) error {
		status, err := client.Status(cmd.Context())
		if err != nil {
			return err
		}
		if asJSON {
			return json.NewEncoder(os.Stdout).Encode(status)
		}
		_, err = fmt.Print(statusText(status))
		return err
	})
}

// statusText is a table of groups, a table of listeners, and a line for each problem.
func statusText(status node.Status) string {
	groups := [][]string{{"GROUP", "NODE", "SOURCE", "CONNECTION", "LOG KEPT", "QUEUE"}}
	listeners := [][]string{{"LISTENER", "STATE", "CONNECTION", "QUEUED", "LAG", "CONFLICTS"}}
	problems := ""
	report := func(name, problem string) {
		if problem != "" {
			problems += "\n" + printableLines(name+": "+problem) + "\n"
		}
	}
	for _, g := range status.Groups {
		queue := byteCount(g.Queue.DiskBytes)
		if g.Queue.Paused {
			queue += " (full: capture is paused)"
		}
		groups = append(groups, []string{g.Name, g.Active, g.Source.Name, string(g.Source.Connection), byteCount(g.Source.RetainedBytes), queue})
		report(g.Name, g.Source.Error)
		report(g.Name, g.Queue.Error)
		for _, l := range g.Listeners {
			name, state := g.Name+"/"+l.Name, string(l.State)
			if l.State == dispatch.Copying && l.Copy.Tables > 0 {
				state += " (" + copyText(l.Copy) + ")"
			}
			lag := time.Duration(l.LagSeconds * float64(time.Second)).Round(100 * time.Millisecond)
			listeners = append(listeners, []string{name, state, string(l.Connection), fmt.Sprint(l.QueuedEvents), lag.String(), fmt.Sprint(l.Conflicts)})
			report(name, l.Error)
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
