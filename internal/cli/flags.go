package cli

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/sqlsync-io/sqlsync/crypto"
	"github.com/sqlsync-io/sqlsync/internal/config"
)

func jsonFlag(cmd *cobra.Command, into *bool) { cmd.Flags().BoolVar(into, "json", false, "print JSON") }

func tablesFlag(cmd *cobra.Command, into *[]string, which string) {
	cmd.Flags().StringArrayVar(into, "tables", nil, which+", with commas between them; * matches any text (default all)")
}

func keyFileFlag(cmd *cobra.Command, into *string) {
	cmd.Flags().StringVar(into, "key-file", "", "the `FILE` that holds the key for enc: passwords, the queue and the cluster (default $"+crypto.KeyVariable+")")
}

// duration is a flag that is written as in a config file.
type duration time.Duration

func (d *duration) Set(text string) error {
	parsed, err := config.ParseDuration(text)
	*d = duration(parsed)
	return err
}

func (d *duration) String() string { return time.Duration(*d).String() }

func (*duration) Type() string { return "duration" }
