package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"sync"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/sqlsync-io/sqlsync/internal/admin"
	"github.com/sqlsync-io/sqlsync/internal/config"
	"github.com/sqlsync-io/sqlsync/internal/node"
)

const (
	onceUsage     = "exit when all that was committed before the start is delivered"
	tokenVariable = "SQLSYNC_TOKEN"
)

func (a *app) syncCommand() *cobra.Command {
	var s config.Sync
	var once, copyOnly bool
	cmd := &cobra.Command{
		Use:   "sync SOURCE TARGET",
		Short: "Copy a database into another, then keep it equal",
		Long: `Copy a database into another, then keep it equal. SOURCE and TARGET are URLs:

  postgres://user:password@host:5432/db
  mysql://user:password@host:3306/db
  sqlite:PATH`,
		Example: "  sqlsync sync postgres://app@db/shop sqlite:shop.db --tables orders,customers",
		Args:    argumentCount(2, 2),
	}
	flags := cmd.Flags()
	tablesFlag(cmd, &s.Tables, "the `TABLES` to sync")
	flags.StringVar(&s.Node.DataDir, "data-dir", config.DefaultDataDir, "the `DIR` that holds the queue")
	flags.StringVar(&s.Node.HTTP, "http", "", "serve the status at `HOST:PORT`, or off (default "+config.DefaultHTTP+"; off with --once)")
	flags.StringVar(&s.Node.HTTPToken, "token", "", "the `TOKEN` that HTTP requests must present (default $"+tokenVariable+")")
	flags.StringVar(&s.Existing, "existing", "", "what to do with rows already on the target: `replace|keep` (default refuse)")
	flags.StringVar(&s.CopyRate, "copy-rate", "", "let a copy read at most this `RATE`, such as 20MB/s (default no limit)")
	keyFileFlag(cmd, &s.KeyFile)
	flags.BoolVar(&once, "once", false, onceUsage)
	flags.BoolVar(&copyOnly, "copy-only", false, "copy the tables and exit, leaving nothing on the source")
	flags.BoolVar(&s.NoCopy, "no-copy", false, "copy no rows, and apply the changes from now on: for a target that is equal already, as on the way back")
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		if s.NoCopy && copyOnly {
			return usageError(cmd, "--no-copy and --copy-only together leave nothing to do: drop one")
		}
		s.Source, s.Target = args[0], args[1]
		s.Node.HTTPToken = cmp.Or(s.Node.HTTPToken, os.Getenv(tokenVariable))
		mode := modeOf(once, copyOnly)
		optionalHTTP := s.Node.HTTP == ""
		if optionalHTTP && mode != config.Follow {
			s.Node.HTTP = config.HTTPOff
		}
		cfg, err := s.Config()
		if err != nil {
			return err
		}
		return a.runNode(cfg, mode, optionalHTTP)
	}
	return cmd
}

func (a *app) runCommand() *cobra.Command {
	var file config.File
	var once bool
	cmd := &cobra.Command{Use: "run -c FILE", Short: "Run the groups of a config file", Args: argumentCount(0, 0)}
	cmd.Example = "  sqlsync run -c sqlsync.yaml\n  sqlsync run -c sqlsync.yaml --once --key-file sqlsync.key"
	cmd.Flags().StringVarP(&file.Path, "config", "c", "", "the config `FILE`")
	keyFileFlag(cmd, &file.KeyFile)
	cmd.Flags().BoolVar(&once, "once", false, onceUsage)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if file.Path == "" {
			return usageError(cmd, "name the config file with -c FILE")
		}
		cfg, err := file.Load()
		if err != nil {
			return err
		}
		if once {
			cfg.Node.HTTP = config.HTTPOff
		}
		return a.runNode(cfg, modeOf(once, false), false)
	}
	return cmd
}

func modeOf(once, copyOnly bool) config.Mode {
	switch {
	case copyOnly:
		return config.CopyOnly
	case once:
		return config.Once
	}
	return config.Follow
}

// runNode runs a node to its end. With optionalHTTP, an address that is taken is no failure.
func (a *app) runNode(cfg *config.Config, mode config.Mode, optionalHTTP bool) (err error) {
	tuneCollector(cfg)
	ctx, drain, release := a.onSignals()
	defer release()
	hangups := make(chan os.Signal, 1)
	if mode == config.Follow && cfg.File.Path != "" {
		signal.Notify(hangups, syscall.SIGHUP)
		defer signal.Stop(hangups)
	}
	n, err := node.Open(drain, cfg, mode, a.log)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, n.Close()) }()
	n.OnReload = tuneCollector

	if cfg.Node.HTTP != config.HTTPOff {
		server, failure := admin.Serve(cfg.Node, n, a.log)
		switch {
		case failure == nil:
			defer func() { err = errors.Join(err, server.Close()) }()
		case optionalHTTP:
			a.log.Warn("going on without HTTP, so status and wait will not reach this process: pass --http with a free address", "error", failure)
		default:
			return fmt.Errorf("cannot serve HTTP: %w: choose another address, or off", failure)
		}
	}

	var beside sync.WaitGroup
	running, finished := context.WithCancel(ctx)
	beside.Go(func() { reloadAt(running, hangups, n) })
	beside.Go(func() { a.showProgress(running, n.LocalStatus) })
	err = n.Run(ctx, drain)
	finished()
	beside.Wait()
	if err == nil && mode == config.Once {
		a.log.Info("all that was committed before the start is delivered")
	}
	return err
}
