package cli

import (
	"cmp"
	"errors"
	"net/url"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sqlsync-io/sqlsync/internal/admin"
	"github.com/sqlsync-io/sqlsync/internal/config"
	"github.com/sqlsync-io/sqlsync/internal/node"
)

func reloadCommand() *cobra.Command {
	var o node.ReloadOptions
	var asJSON bool
	cmd := &cobra.Command{
		Use: "reload", Short: "Apply the config file: add and take out listeners, attach and detach tables", Args: argumentCount(0, 0),
		Long: `Have every live member read its own config file again. If any of them finds a mistake,
none changes anything. What the files leave as it was keeps running.`,
	}
	cmd.Example = "  sqlsync reload\n  sqlsync reload --local --addr 10.0.0.2:7070"
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	cmd.Flags().BoolVar(&o.Local, "local", false, "reload only the node at --addr, as SIGHUP does")
	cmd.Flags().BoolVar(&o.Discard, "discard", false, "detach tables even if that discards undelivered events")
	return remote(cmd, func(client admin.Client, _ []string) error {
		reloaded, err := client.Reload(cmd.Context(), o)
		if asJSON {
			return errors.Join(err, sayJSON(map[string][]node.Reloaded{"nodes": append([]node.Reloaded{}, reloaded...)}))
		}
		for _, r := range reloaded {
			if len(r.Changes) == 0 {
				r.Changes = []string{"reloaded, and nothing has changed"}
			}
			for _, change := range r.Changes {
				err = errors.Join(err, say("node %s: %s", r.Node, change))
			}
		}
		return err
	})
}

func listenerCommands() *cobra.Command {
	return commandGroup("listener", "Manage a running group's listeners",
		listenerCommand(node.StartListener, "started", "Start a listener that is stopped or was given up, and its source", nil),
		listenerCommand(node.StopListener, "stopped", "Stop a listener until it is started; its events keep queueing", nil),
		listenerCommand(node.RemoveListener, "removed", "Discard what is queued for a listener that is no longer in the config", nil),
		resyncCommand(), rewindCommand())
}

func resyncCommand() *cobra.Command {
	var tables []string
	cmd := listenerCommand(node.ResyncListener, "resyncing", "Copy a listener's tables to it again", func(cmd *cobra.Command) (url.Values, error) {
		patterns := config.SplitTables(tables)
		if len(patterns) == 0 && cmd.Flags().Changed("tables") {
			return nil, usageError(cmd, "--tables is empty: name some, or leave it out to copy all")
		}
		return url.Values{"tables": patterns}, nil
	})
	cmd.Example += " --tables orders"
	cmd.Flags().StringArrayVar(&tables, "tables", nil, "the `TABLES` to copy, with commas between them; * matches any text (default all)")
	return cmd
}

func rewindCommand() *cobra.Command {
	var to string
	cmd := listenerCommand(node.RewindListener, "rewound", "Give a listener again the events that the queue still holds", func(cmd *cobra.Command) (url.Values, error) {
		if _, err := node.ParseDestination(to); err != nil {
			return nil, usageError(cmd, "--to: %v", err)
		}
		return url.Values{"to": {to}}, nil
	})
	cmd.Example += " --to 2027-01-31T09:30:00Z"
	cmd.Flags().StringVar(&to, "to", "", "where to go back to: `BOOKMARK|start|TIME`, such as 2027-01-31T09:30:00Z")
	return cmd
}

// listenerCommand makes the command for a verb. If it has flags, arguments reads them.
func listenerCommand(verb node.Verb, done, summary string, arguments func(*cobra.Command) (url.Values, error)) *cobra.Command {
	cmd := &cobra.Command{Use: string(verb) + " GROUP/NAME", Short: summary, Args: argumentCount(1, 1)}
	cmd.Example = "  sqlsync listener " + string(verb) + " shop/audit"
	return remote(cmd, func(client admin.Client, args []string) (err error) {
		c := node.Command{Verb: verb}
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
