package cli

import (
	"cmp"
	"fmt"
	"math"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/sqlsync-io/sqlsync/internal/admin"
	"github.com/sqlsync-io/sqlsync/internal/node"
	"github.com/sqlsync-io/sqlsync/internal/plain"
)

// What fills an empty cell, and one whose figure nobody has measured.
const (
	none    = "-"
	unknown = "?"
)

func statusCommand() *cobra.Command {
	var view statusView
	var watch bool
	cmd := &cobra.Command{
		Use: "status", Short: "Show the health of the groups and their listeners", Args: argumentCount(0, 0),
		Example: "  sqlsync status\n  sqlsync status --watch --tables\n  sqlsync status --json | jq -e '.health == \"ok\"'",
	}
	cmd.Flags().BoolVar(&view.json, "json", false, "print JSON")
	cmd.Flags().BoolVar(&view.tables, "tables", false, "also show the counts of each table")
	cmd.Flags().BoolVarP(&watch, "watch", "w", false, "show it again each second, with rates, until interrupted")
	return remote(cmd, func(client admin.Client, _ []string) error {
		if watch {
			return view.watch(cmd.Context(), client.Status)
		}
		status, err := client.Status(cmd.Context())
		if err != nil {
			return err
		}
		if view.json {
			return sayJSON(status)
		}
		_, err = fmt.Print(view.text(status))
		return err
	})
}

// statusView is a way to show a status.
type statusView struct {
	json, tables bool
	// earlier is set while watching, and gives the rates.
	earlier *node.Status
}

// text is the verdict, the groups, the listeners, what is wrong, and what was.
func (v statusView) text(status node.Status) string {
	groups := [][]string{{"GROUP", "ACTIVE", "STANDBY", "REDUNDANT", "EPOCH", "SOURCE", "CONNECTION", "LAG", "LOG KEPT", "QUEUE", "HEALTH"}}
	listeners := [][]string{{"LISTENER", "STATE", "CONNECTION", "QUEUED", "LAG", "DELIVERED", "CONFLICTS", "DEAD LETTERS", "HEALTH"}}
	tables := [][]string{{"LISTENER", "TABLE", "COPIED", "INSERTS", "UPDATES", "DELETES", "TRUNCATES"}}
	copies, alarms, past := "", alarmText("node "+status.Node, status.Alarms), ""
	for _, g := range status.Groups {
		groups = append(groups, groupRow(g))
		alarms += alarmText(g.Name, g.Alarms)
		past += pastText(g.Name, g.Source.LastError, g.Source.Error)
		for _, l := range g.Listeners {
			name := g.Name + "/" + l.Name
			listeners = append(listeners, listenerRow(name, l, g.Unmeasured, v.rate(status, g.Name, l)))
			if l.Copy.TablesDone < l.Copy.Tables {
				copies += "\n" + plain.Line(name+" has copied "+copyText(l.Copy)) + "\n"
			}
			alarms += alarmText(name, l.Alarms)
			past += pastText(name, l.LastError, l.Error)
			for i := 0; v.tables && i < len(l.Tables); i++ {
				tables = append(tables, tableRow(name, l.Tables[i]))
			}
		}
	}
	text := plain.Line(fmt.Sprintf("%s, as of %s on node %s", healthText(status.Health), status.Time.Local().Format(time.DateTime), status.Node)) +
		"\n\n" + table(groups) + "\n" + table(listeners) + copies + alarms + past
	if v.tables {
		text += "\n" + table(tables)
	}
	return text
}

// healthText makes trouble stand out.
func healthText(h node.Health) string {
	if h == node.OK {
		return string(h)
	}
	return strings.ToUpper(string(h))
}

func groupRow(g node.GroupStatus) []string {
	figures := []string{unknown, unknown, unknown}
	if !g.Unmeasured {
		figures = []string{lagText(g.Source.LagSeconds, g.Source.LagBytes), byteCount(g.Source.RetainedBytes), byteCount(g.Queue.DiskBytes)}
		if g.Queue.MaxDiskBytes > 0 {
			figures[2] += " of " + byteCount(g.Queue.MaxDiskBytes)
		}
	}
	row := []string{g.Name, cmp.Or(g.Active, none), cmp.Or(g.Standby, none), yesOrNo(g.Redundant), fmt.Sprint(g.Epoch), cmp.Or(g.Source.Name, none), string(g.Source.Connection)}
	return append(append(row, figures...), healthText(g.Health))
}

func listenerRow(name string, l node.ListenerStatus, unmeasured bool, rate string) []string {
	if unmeasured {
		return []string{name, string(l.State), string(l.Connection), unknown, unknown, unknown, unknown, unknown, healthText(l.Health)}
	}
	return []string{
		name, string(l.State), string(l.Connection), count(l.QueuedEvents), lagText(l.LagSeconds, l.LagBytes),
		count(l.DeliveredEvents) + rate, count(l.Conflicts), fmt.Sprint(l.DeadLetters), healthText(l.Health),
	}
}

func tableRow(listener string, t node.TableStatus) []string {
	copied := count(t.Copied)
	if c := t.Copy; c != nil && c.EstimatedRows > c.Rows {
		copied = humanize.Comma(c.Rows) + " of about " + humanize.Comma(c.EstimatedRows)
	} else if c != nil {
		copied = humanize.Comma(c.Rows) + " so far"
	}
	return []string{listener, t.Name, copied, count(t.Inserts), count(t.Updates), count(t.Deletes), count(t.Truncates)}
}

func alarmText(of string, alarms []node.Alarm) (text string) {
	for _, a := range alarms {
		text += "\n" + plain.Lines(fmt.Sprintf("%s %s (%s): %s\nwhat to do: %s", healthText(a.Severity), of, a.Name, a.Message, a.Remedy)) + "\n"
	}
	return text
}

// pastText describes a last error that is over. One that is not has its alarm.
func pastText(of string, last *node.PastError, current string) string {
	if last == nil || current != "" {
		return ""
	}
	return problemText(fmt.Sprintf("%s last failed at %s", of, last.Time.Local().Format(time.DateTime)), last.Message)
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

func yesOrNo(b bool) string {
	if b {
		return "yes"
	}
	return "no"
}

func count(n uint64) string { return humanize.Comma(int64(n)) }

func byteCount(n int64) string { return humanize.IBytes(uint64(max(n, 0))) }

func secondsText(seconds float64) string {
	d := time.Duration(seconds * float64(time.Second))
	if d < 10*time.Second {
		return d.Round(100 * time.Millisecond).String()
	}
	return d.Round(time.Second).String()
}

func lagText(seconds float64, bytes int64) string {
	if bytes == 0 {
		return secondsText(seconds)
	}
	return secondsText(seconds) + ", " + byteCount(bytes)
}

func copyText(c node.CopyStatus) string {
	text := fmt.Sprintf("%d/%d tables, %s rows", c.TablesDone, c.Tables, humanize.Comma(c.Rows))
	if c.SecondsLeft > 0 {
		text += fmt.Sprintf(" of about %s, %s left", humanize.Comma(c.EstimatedRows), secondsText(math.Ceil(c.SecondsLeft)))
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
