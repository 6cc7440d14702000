package cli

import (
	"github.com/spf13/cobra"

	"github.com/sqlsync-io/sqlsync/crypto"
)

func jsonFlag(cmd *cobra.Command, into *bool) { cmd.Flags().BoolVar(into, "json", false, "print JSON") }

func tablesFlag(cmd *cobra.Command, into *[]string, which string) {
	cmd.Flags().StringArrayVar(into, "tables", nil, which+", with commas between them; * matches any text (default all)")
}

func keyFileFlag(cmd *cobra.Command, into *string) {
	cmd.Flags().StringVar(into, "key-file", "", "the `FILE` that holds the key for enc: passwords, the queue and the cluster (default $"+crypto.KeyVariable+")")
}
