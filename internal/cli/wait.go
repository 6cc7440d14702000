package cli

import (
	"github.com/spf13/cobra"

	"github.com/sqlsync-io/sqlsync/internal/admin"
)

func waitCommand() *cobra.Command {
	timeout := admin.DefaultWait
	cmd := &cobra.Command{Use: "wait", Short: "Wait until every started listener has all that is committed now", Args: argumentCount(0, 0)}
	cmd.Example = "  sqlsync wait --timeout 10m"
	cmd.Flags().Var((*duration)(&timeout), "timeout", "how long to wait")
	return remote(cmd, func(client admin.Client, _ []string) error {
		if timeout <= 0 {
			return usageError(cmd, "--timeout must be more than zero")
		}
		return client.Wait(cmd.Context(), timeout)
	})
}
