package cli

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sqlsync-io/sqlsync/internal/admin"
	"github.com/sqlsync-io/sqlsync/internal/status"
)

func membersCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{Use: "members", Short: "Show the cluster's live members", Args: argumentCount(0, 0)}
	cmd.Example = "  sqlsync members\n  sqlsync members --addr 10.0.0.2:7070 --json"
	jsonFlag(cmd, &asJSON)
	return remote(cmd, func(client admin.Client, _ []string) error {
		all, err := client.Members(cmd.Context())
		if err != nil {
			return err
		}
		return sayResult(asJSON, all, membersText(all))
	})
}

func membersText(all status.Members) string {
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
