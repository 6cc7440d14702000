package cli

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sqlsync-io/sqlsync/crypto"
	"github.com/sqlsync-io/sqlsync/internal/admin"
	"github.com/sqlsync-io/sqlsync/internal/config"
	"github.com/sqlsync-io/sqlsync/internal/node"
)

func keygenCommand() *cobra.Command {
	return &cobra.Command{
		Use: "keygen", Short: "Print a new key, for a cluster or for encrypted passwords", Args: argumentCount(0, 0),
		Example: "  (umask 077; sqlsync keygen > sqlsync.key)",
		RunE:    func(*cobra.Command, []string) error { return say("%s", crypto.GenerateKey().Reveal()) },
	}
}

func membersCommand() *cobra.Command {
	return inquiry("members", "Show the cluster's live members", admin.Client.Members, membersText)
}

func membersText(all node.Members) string {
	rows := [][]string{{"NAME", "ADDRESS", "SERVER GROUPS", "HOST DATA", "ROLES", "CONFIG"}}
	for _, m := range all.Members {
		var roles []string
		for _, group := range slices.Sorted(maps.Keys(m.Roles)) {
			roles = append(roles, group+": "+m.Roles[group])
		}
		agreement := "ok"
		if m.ConfigMismatch {
			agreement = "differs"
		}
		rows = append(rows, []string{
			m.Name, cmp.Or(m.Address, none), cmp.Or(strings.Join(m.ServerGroups, ","), none), yesOrNo(m.HostData), cmp.Or(strings.Join(roles, ", "), none), agreement,
		})
	}
	return table(rows) + problemText("problem", all.Problems...)
}

func handoverCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "handover GROUP", Short: "Make a group's standby active", Example: "  sqlsync handover shop", Args: argumentCount(1, 1)}
	return remote(cmd, func(client admin.Client, args []string) error {
		if err := config.CheckName(args[0]); err != nil {
			return usageError(cmd, "name the group: %v", err)
		}
		successor, err := admin.Ask[node.Successor](cmd.Context(), client, node.Command{Verb: node.Handover, Group: args[0]})
		if err != nil {
			return err
		}
		return say("group %s is now active on node %s", args[0], successor.Active)
	})
}
