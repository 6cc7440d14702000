package cli

import (
	"cmp"
	"net/url"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sqlsync-io/sqlsync/internal/admin"
	"github.com/sqlsync-io/sqlsync/internal/config"
	"github.com/sqlsync-io/sqlsync/internal/control"
)

func listenerCommands() *cobra.Command {
	return commandGroup("listener", "Manage a running group's listeners",
		listenerCommand(control.StartListener, "started", "Start a listener that is stopped or was given up, and its source", nil),
		listenerCommand(control.StopListener, "stopped", "Stop a listener until it is started; its events keep queueing", nil),
		listenerCommand(control.RemoveListener, "removed", "Discard what is queued for a listener that is no longer in the config", nil),
		resyncCommand(), rewindCommand())
}

func resyncCommand() *cobra.Command {
	var tables []string
	cmd := listenerCommand(control.ResyncListener, "resyncing", "Copy a listener's tables to it again", func(cmd *cobra.Command) (url.Values, error) {
		patterns := config.SplitTables(tables)
		if len(patterns) == 0 && cmd.Flags().Changed("tables") {
			return nil, usageError(cmd, "--tables is empty: name some, or leave it out to copy all")
		}
		return url.Values{"tables": patterns}, nil
	})
	cmd.Example += " --tables orders"
	tablesFlag(cmd, &tables, "the `TABLES` to copy")
	return cmd
}

func rewindCommand() *cobra.Command {
	var to string
	cmd := listenerCommand(control.RewindListener, "rewound", "Give a listener again the events that the queue still holds", func(cmd *cobra.Command) (url.Values, error) {
		if _, err := control.ParseDestination(to); err != nil {
			return nil, usageError(cmd, "--to: %v", err)
		}
		return url.Values{"to": {to}}, nil
	})
	cmd.Example += " --to 2027-01-31T09:30:00Z"
	cmd.Flags().StringVar(&to, "to", "", "where to go back to: `BOOKMARK|start|TIME`, such as 2027-01-31T09:30:00Z")
	return cmd
}

// listenerCommand makes the command for a verb. If it has flags, arguments reads them.
func listenerCommand(verb control.Verb, done, summary string, arguments func(*cobra.Command) (url.Values, error)) *cobra.Command {
	cmd := &cobra.Command{Use: string(verb) + " GROUP/NAME", Short: summary, Args: argumentCount(1, 1)}
	cmd.Example = "  sqlsync listener " + string(verb) + " shop/audit"
	return remote(cmd, func(client admin.Client, args []string) (err error) {
		c := control.Command{Verb: verb}
		if c.Group, c.Listener, err = listenerArgument(cmd, args[0]); err == nil && arguments != nil {
			c.Args, err = arguments(cmd)
		}
		if err == nil {
			_, err = client.Execute(cmd.Context(), c)
		}
		if err != nil {
			return err
		}
		return say("%s %s/%s", done, c.Group, c.Listener)
	})
}

func listenerArgument(cmd *cobra.Command, argument string) (group, name string, err error) {
	group, name, _ = strings.Cut(argument, "/")
	if cmp.Or(config.CheckName(group), config.CheckName(name)) != nil {
		return "", "", usageError(cmd, "name the listener as GROUP/NAME")
	}
	return group, name, nil
}
