package cli

import (
	"github.com/spf13/cobra"

	"github.com/sqlsync-io/sqlsync/internal/admin"
	"github.com/sqlsync-io/sqlsync/internal/config"
	"github.com/sqlsync-io/sqlsync/internal/control"
)

func handoverCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "handover GROUP", Short: "Make a group's standby active", Example: "  sqlsync handover shop", Args: argumentCount(1, 1)}
	return remote(cmd, func(client admin.Client, args []string) error {
		if err := config.CheckName(args[0]); err != nil {
			return usageError(cmd, "name the group: %v", err)
		}
		successor, err := admin.Ask[control.Successor](cmd.Context(), client, control.Command{Verb: control.Handover, Group: args[0]})
		if err != nil {
			return err
		}
		return say("group %s is now active on node %s", args[0], successor.Active)
	})
}
