package cli

import (
	"github.com/spf13/cobra"

	"github.com/sqlsync-io/sqlsync/internal/config"
)

func schemaCommand() *cobra.Command {
	return &cobra.Command{
		Use: "schema", Short: "Print the JSON Schema of config files, for editors", Args: argumentCount(0, 0),
		Example: "  sqlsync schema > sqlsync.schema.json",
		RunE: func(cmd *cobra.Command, _ []string) error {
			text, err := config.Schema()
			if err == nil {
				_, err = cmd.OutOrStdout().Write(text)
			}
			return err
		},
	}
}
