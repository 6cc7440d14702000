package cli

import (
	"os"
	"os/signal"

	"github.com/spf13/cobra"

	"github.com/sqlsync-io/sqlsync/internal/config"
	"github.com/sqlsync-io/sqlsync/internal/demo"
)

func demoCommand() *cobra.Command {
	options := demo.Options{Out: os.Stdout, Token: os.Getenv(tokenVariable)}
	cmd := &cobra.Command{Use: "demo", Short: "Replicate a busy SQLite shop, kill sqlsync, and compare both sides", Args: argumentCount(0, 0)}
	cmd.Example = "  sqlsync demo\n  sqlsync demo --serve"
	cmd.Flags().BoolVar(&options.Serve, "serve", false, "keep the shop and sqlsync running afterwards, with the dashboard")
	cmd.Flags().StringVar(&options.HTTP, "http", config.DefaultHTTP, "with --serve, serve the dashboard at `HOST:PORT`")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if options.HTTP == config.HTTPOff {
			return usageError(cmd, "the demo needs an HTTP address")
		}
		if !options.Serve {
			options.HTTP = "127.0.0.1:0"
		}
		ctx, release := signal.NotifyContext(cmd.Context(), stopSignals...)
		defer release()
		return demo.Run(ctx, options)
	}
	return cmd
}
