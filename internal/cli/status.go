package cli

import (
	"cmp"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/sqlsync-io/sqlsync/internal/admin"
	"github.com/sqlsync-io/sqlsync/internal/plain"
	"github.com/sqlsync-io/sqlsync/internal/status"
)

func statusCommand() *cobra.Command {
	var view statusView
	var watch bool
	cmd := &cobra.Command{
		Use: "status", Short: "Show the health of the groups and their listeners", Args: argumentCount(0, 0),
		Example: "  sqlsync status\n  sqlsync status --watch --tables\n  sqlsync status --json | jq -e '.health == \"ok\"'",
	}
	jsonFlag(cmd, &view.json)
	cmd.Flags().BoolVar(&view.tables, "tables", false, "also show the counts of each table")
	cmd.Flags().BoolVarP(&watch, "watch", "w", false, "show it again each second, with rates, until interrupted")
	return remote(cmd, func(client admin.Client, _ []string) error {
		if watch {
			return view.watch(cmd.Context(), client.Status)
		}
		report, err := client.Status(cmd.Context())
		if err != nil {
			return err
		}
		return sayResult(view.json, report, view.text(report))
	})
}

// statusView is a way to show a status.
type statusView struct {
	json, tables bool
	// earlier is set while watching, and gives the rates.
	earlier *status.Node
}

// text is the verdict, the groups, the listeners, what is wrong, and what was.
func (v statusView) text(report status.Node) string {
	groups := [][]string{{"GROUP", "ACTIVE", "STANDBY", "REDUNDANT", "EPOCH", "SOURCE", "CONNECTION", "LAG", "LOG KEPT", "QUEUE", "HEALTH"}}
	listeners := [][]string{{"LISTENER", "STATE", "CONNECTION", "QUEUED", "LAG", "DELIVERED", "CONFLICTS", "DEAD LETTERS", "HEALTH"}}
	tables := [][]string{{"LISTENER", "TABLE", "COPIED", "INSERTS", "UPDATES", "DELETES", "TRUNCATES"}}
	copies, alarms, past := "", alarmText("node "+report.Node, report.Alarms), ""
	for _, g := range report.Groups {
		groups = append(groups, groupRow(g))
		alarms += alarmText(g.Name, g.Alarms)
		past += pastText(g.Name, g.Source.LastError, g.Source.Error)
		for _, l := range g.Listeners {
			name := g.Name + "/" + l.Name
			listeners = append(listeners, listenerRow(name, l, g.Unmeasured, v.rate(report, g.Name, l)))
			if l.Copy.Unfinished() {
				copies += "\n" + plain.Line(name+" has copied "+copyText(l.Copy)) + "\n"
			}
			alarms += alarmText(name, l.Alarms)
			past += pastText(name, l.LastError, l.Error)
			for i := 0; v.tables && i < len(l.Tables); i++ {
				tables = append(tables, tableRow(name, l.Tables[i]))
			}
		}
	}
	text := plain.Line(fmt.Sprintf("%s, as of %s on node %s", healthText(report.Health), report.Time.Local().Format(time.DateTime), report.Node)) +
		"\n\n" + table(groups) + "\n" + table(listeners) + copies + alarms + past
	if v.tables {
		text += "\n" + table(tables)
	}
	return text
}

// healthText makes trouble stand out.
func healthText(h status.Health) string {
	if h == status.OK {
		return string(h)
	}
	return strings.ToUpper(string(h))
}

func groupRow(g status.Group) []string {
	figures := []string{unknown, unknown, unknown}
	if !g.Unmeasured {
		figures = []string{lagText(g.Source.LagSeconds, g.Source.LagBytes), status.Bytes(g.Source.RetainedBytes), status.Bytes(g.Queue.DiskBytes)}
		if g.Queue.MaxDiskBytes > 0 {
			figures[2] += " of " + status.Bytes(g.Queue.MaxDiskBytes)
		}
	}
	row := []string{g.Name, cmp.Or(g.Active, none), cmp.Or(g.Standby, none), yesOrNo(g.Redundant), fmt.Sprint(g.Epoch), cmp.Or(g.Source.Name, none), string(g.Source.Connection)}
	return append(append(row, figures...), healthText(g.Health))
}

func listenerRow(name string, l status.Listener, unmeasured bool, rate string) []string {
	if unmeasured {
		return []string{name, string(l.State), string(l.Connection), unknown, unknown, unknown, unknown, unknown, healthText(l.Health)}
	}
	return []string{
		name, string(l.State), string(l.Connection), count(l.QueuedEvents), lagText(l.LagSeconds, l.LagBytes),
		count(l.DeliveredEvents) + rate, count(l.Conflicts), fmt.Sprint(l.DeadLetters), healthText(l.Health),
	}
}

func tableRow(listener string, t status.Table) []string {
	copied := count(t.Copied)
	if c := t.Copy; c != nil && c.EstimatedRows > c.Rows {
		copied = humanize.Comma(c.Rows) + " of about " + humanize.Comma(c.EstimatedRows)
	} else if c != nil {
		copied = humanize.Comma(c.Rows) + " so far"
	}
	return []string{listener, t.Name, copied, count(t.Inserts), count(t.Updates), count(t.Deletes), count(t.Truncates)}
}

func alarmText(of string, alarms []status.Alarm) (text string) {
	for _, a := range alarms {
		text += "\n" + plain.Lines(fmt.Sprintf("%s %s (%s): %s\nwhat to do: %s", healthText(a.Severity), of, a.Name, a.Message, a.Remedy)) + "\n"
	}
	return text
}

// pastText describes a last error that is over. One that is not has its alarm.
func pastText(of string, last *status.PastError, current string) string {
	if last == nil || current != "" {
		return ""
	}
	return problemText(fmt.Sprintf("%s last failed at %s", of, last.Time.Local().Format(time.DateTime)), last.Message)
}

func lagText(seconds float64, bytes int64) string {
	if bytes == 0 {
		return secondsText(seconds)
	}
	return secondsText(seconds) + ", " + status.Bytes(bytes)
}

func copyText(c status.Copy) string {
	text := fmt.Sprintf("%d/%d tables, %s rows", c.TablesDone, c.Tables, humanize.Comma(c.Rows))
	if c.SecondsLeft > 0 {
		text += fmt.Sprintf(" of about %s, %s left", humanize.Comma(c.EstimatedRows), secondsText(math.Ceil(c.SecondsLeft)))
	}
	return text
}
