package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/sqlsync-io/sqlsync/internal/admin"
	"github.com/sqlsync-io/sqlsync/internal/config"
	"github.com/sqlsync-io/sqlsync/internal/node"
)

// remote makes a command one that talks to a node.
func remote(cmd *cobra.Command, run func(client admin.Client, args []string) error) *cobra.Command {
	var client admin.Client
	cmd.Flags().StringVar(&client.Addr, "addr", config.DefaultHTTP, "the node's `HOST:PORT`")
	cmd.Flags().StringVar(&client.Token, "token", "", "the node's `TOKEN` (default $"+tokenVariable+")")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		host, port, err := net.SplitHostPort(client.Addr)
		if err != nil || strings.ContainsAny(client.Addr, "/@?# ") {
			return usageError(cmd, "--addr takes HOST:PORT, such as %s", config.DefaultHTTP)
		}
		client.Addr = net.JoinHostPort(cmp.Or(host, "127.0.0.1"), port)
		client.Token = cmp.Or(client.Token, os.Getenv(tokenVariable))
		return run(client, args)
	}
	return cmd
}

func waitCommand() *cobra.Command {
	var timeout time.Duration
	cmd := &cobra.Command{Use: "wait", Short: "Wait until every started listener has all that is committed now", Args: argumentCount(0, 0)}
	cmd.Flags().DurationVar(&timeout, "timeout", admin.DefaultWait, "how long to wait")
	return remote(cmd, func(client admin.Client, _ []string) error {
		if timeout <= 0 {
			return usageError(cmd, "--timeout must be more than zero")
		}
		return client.Wait(cmd.Context(), timeout)
	})
}

// inquiry makes a command that prints a node's answer, as text or as JSON.
func inquiry[T any](name, summary string, ask func(admin.Client, context.Context) (T, error), text func(T) string) *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{Use: name, Short: summary, Args: argumentCount(0, 0)}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return remote(cmd, func(client admin.Client, _ []string) error {
		answer, err := ask(client, cmd.Context())
		if err != nil {
			return err
		}
		if asJSON {
			return json.NewEncoder(os.Stdout).Encode(answer)
		}
		_, err = fmt.Print(text(answer))
		return err
	})
}

func listenerCommands() *cobra.Command {
	return commandGroup("listener", "Manage a running group's listeners",
		listenerCommand(node.StartListener, "started", "Start a listener that is stopped or was given up, and its source"),
		listenerCommand(node.StopListener, "stopped", "Stop a listener until it is started; its events keep queueing"),
		listenerCommand(node.RemoveListener, "removed", "Discard what is queued for a listener that is no longer in the config"))
}

func listenerCommand(verb node.Verb, done, summary string) *cobra.Command {
	cmd := &cobra.Command{Use: string(verb) + " GROUP/NAME", Short: summary, Args: argumentCount(1, 1)}
	return remote(cmd, func(client admin.Client, args []string) error {
		group, name, err := listenerArgument(cmd, args[0])
		if err != nil {
			return err
		}
		if _, err := client.Execute(cmd.Context(), node.Command{Verb: verb, Group: group, Listener: name}); err != nil {
			return err
		}
		return say("%s %s/%s", done, group, name)
	})
}

func listenerArgument(cmd *cobra.Command, argument string) (group, name string, err error) {
	group, name, _ = strings.Cut(argument, "/")
	if cmp.Or(config.CheckName(group), config.CheckName(name)) != nil {
		return "", "", usageError(cmd, "name the listener as GROUP/NAME")
	}
	return group, name, nil
}
