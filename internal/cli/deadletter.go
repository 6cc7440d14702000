package cli

import (
	"context"
	"fmt"
	"net/url"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sqlsync-io/sqlsync/internal/admin"
	"github.com/sqlsync-io/sqlsync/internal/control"
	"github.com/sqlsync-io/sqlsync/internal/plain"
	"github.com/sqlsync-io/sqlsync/internal/status"
)

// listedCause is how many characters of a cause fit into a table.
const listedCause = 100

func deadLetterCommands() *cobra.Command {
	var skip, limit uint
	show := letterCommand("show", "Show a parked transaction's cause and events", func(ctx context.Context, r letterRequest) error {
		return r.show(ctx, skip, limit)
	})
	show.Flags().UintVar(&skip, "skip", 0, "leave out the first `N` events")
	show.Flags().UintVar(&limit, "limit", control.DefaultShownEvents, "show at most `N` events")
	return commandGroup("dead-letters", "Manage the transactions that a listener has parked",
		letterCommand("list", "List a listener's parked transactions", func(ctx context.Context, r letterRequest) error { return r.list(ctx) }),
		show,
		letterCommand("replay", "Deliver a parked transaction again, and forget it if that works", func(ctx context.Context, r letterRequest) error { return r.replay(ctx) }),
		letterCommand("discard", "Forget a parked transaction without delivering it", func(ctx context.Context, r letterRequest) error { return r.discard(ctx) }))
}

// letterRequest is what all commands for dead letters are given.
type letterRequest struct {
	client          admin.Client
	group, name, id string
	all, asJSON     bool
}

func letterCommand(verb, summary string, run func(context.Context, letterRequest) error) *cobra.Command {
	var r letterRequest
	cmd := &cobra.Command{Use: verb + " GROUP/NAME", Short: summary, Args: argumentCount(1, 1)}
	jsonFlag(cmd, &r.asJSON)
	cmd.Example = "  sqlsync dead-letters list shop/replica"
	selects := verb != "list"
	if selects {
		cmd.Example = fmt.Sprintf("  sqlsync dead-letters %s shop/replica 4711\n  sqlsync dead-letters %[1]s shop/replica --all", verb)
		cmd.Use, cmd.Args = cmd.Use+" ID|--all", argumentCount(1, 2)
		cmd.Flags().BoolVar(&r.all, "all", false, "all of the listener's, oldest first")
	}
	return remote(cmd, func(client admin.Client, args []string) (err error) {
		if r.group, r.name, err = listenerArgument(cmd, args[0]); err != nil {
			return err
		}
		if selects && r.all == (len(args) == 2) {
			return usageError(cmd, "give either an ID or --all")
		}
		if len(args) == 2 {
			if _, err := strconv.ParseUint(args[1], 10, 64); err != nil {
				return usageError(cmd, "an ID is a number from sqlsync dead-letters list")
			}
			r.id = args[1]
		}
		r.client = client
		return run(cmd.Context(), r)
	})
}

func (r letterRequest) command(verb control.Verb, args url.Values) control.Command {
	return control.Command{Verb: verb, Group: r.group, Listener: r.name, Args: args}
}

func (r letterRequest) report(result any, text string) error {
	return sayResult(r.asJSON, result, text)
}

func (r letterRequest) noneText() string {
	return fmt.Sprintf("%s/%s has no dead letters\n", r.group, r.name)
}

func (r letterRequest) list(ctx context.Context) error {
	list, err := admin.Ask[control.DeadLetters](ctx, r.client, r.command(control.ListDeadLetters, nil))
	if err != nil {
		return err
	}
	if len(list.DeadLetters) == 0 {
		return r.report(list, r.noneText())
	}
	rows := [][]string{{"ID", "PARKED", "EVENTS", "SIZE", "CAUSE"}}
	for _, l := range list.DeadLetters {
		if cause := []rune(l.Cause); len(cause) > listedCause {
			l.Cause = string(cause[:listedCause-1]) + "…"
		}
		rows = append(rows, []string{l.ID, timeText(l.ParkedAt), fmt.Sprint(l.EventCount), status.Bytes(l.Bytes), l.Cause})
	}
	return r.report(list, table(rows))
}

// each calls do for the ID or, with --all, for those that there are now.
func (r letterRequest) each(ctx context.Context, do func(id string) error) error {
	if !r.all {
		return do(r.id)
	}
	list, err := admin.Ask[control.DeadLetters](ctx, r.client, r.command(control.ListDeadLetters, nil))
	if err == nil && len(list.DeadLetters) == 0 && !r.asJSON {
		_, err = fmt.Print(r.noneText())
	}
	for i := 0; err == nil && i < len(list.DeadLetters); i++ {
		err = do(list.DeadLetters[i].ID)
	}
	return err
}

func (r letterRequest) show(ctx context.Context, skip, limit uint) error {
	return r.each(ctx, func(id string) error {
		args := url.Values{"id": {id}, "skip": {fmt.Sprint(skip)}, "limit": {fmt.Sprint(limit)}}
		l, err := admin.Ask[control.ShownLetter](ctx, r.client, r.command(control.ShowDeadLetter, args))
		if err != nil {
			return err
		}
		var text strings.Builder
		text.WriteString(table([][]string{{"id:", l.ID}, {"committed:", timeText(l.CommittedAt)}, {"parked:", timeText(l.ParkedAt)}, {"cause:", l.Cause}}))
		for _, e := range l.Events {
			text.WriteString(jsonLine(e))
		}
		if l.More {
			fmt.Fprintf(&text, "more events follow: see them with --skip %d\n", skip+uint(len(l.Events)))
		}
		return r.report(l, text.String())
	})
}

func (r letterRequest) replay(ctx context.Context) error {
	refused := 0
	err := r.each(ctx, func(id string) error {
		outcome, err := admin.Ask[control.Replayed](ctx, r.client, r.command(control.ReplayDeadLetter, url.Values{"id": {id}}))
		switch {
		case err != nil:
			return err
		case outcome.Error == "":
			return r.report(outcome, "replayed "+id+"\n")
		}
		refused++
		return r.report(outcome, id+" stays parked: "+plain.Lines(outcome.Error)+"\n")
	})
	if err == nil && refused > 0 {
		err = fmt.Errorf("the listener has refused %d again: mend the cause and replay, or discard", refused)
	}
	return err
}

func (r letterRequest) discard(ctx context.Context) error {
	args := url.Values{"id": {r.id}}
	if r.all {
		args = url.Values{"all": {"true"}}
	}
	discarded, err := admin.Ask[control.Discarded](ctx, r.client, r.command(control.DiscardDeadLetters, args))
	if err != nil {
		return err
	}
	if len(discarded.IDs) == 0 {
		return r.report(discarded, r.noneText())
	}
	return r.report(discarded, "discarded "+strings.Join(discarded.IDs, "\ndiscarded ")+"\n")
}
