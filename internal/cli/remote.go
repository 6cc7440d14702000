package cli

import (
	"cmp"
	"net"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/sqlsync-io/sqlsync/internal/admin"
	"github.com/sqlsync-io/sqlsync/internal/config"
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
	cmd := &cobra.Command{Use: "wait", Short: "Wait until every listener has all that is committed now", Args: argumentCount(0, 0)}
	cmd.Flags().DurationVar(&timeout, "timeout", admin.DefaultWait, "how long to wait")
	return remote(cmd, func(client admin.Client, _ []string) error {
		if timeout <= 0 {
			return usageError(cmd, "--timeout must be more than zero")
		}
		return client.Wait(cmd.Context(), timeout)
	})
}

func removeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "remove GROUP/NAME", Short: "Discard what is queued for a listener that is no longer in the config", Args: argumentCount(1, 1),
	}
	return remote(cmd, func(client admin.Client, args []string) error {
		group, name, _ := strings.Cut(args[0], "/")
		if cmp.Or(config.CheckName(group), config.CheckName(name)) != nil {
			return usageError(cmd, "name the listener as GROUP/NAME")
		}
		if err := client.RemoveListener(cmd.Context(), group, name); err != nil {
			return err
		}
		return say("removed %s/%s", group, name)
	})
}
