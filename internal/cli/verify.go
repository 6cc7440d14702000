package cli

import (
	"errors"
	"os/signal"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/config"
	"github.com/sqlsync-io/sqlsync/internal/verification"
)

// The most that the flags of verify may ask for.
const mostListed, mostParallel = 100_000, 32

// verifyCall is one call of the verify command.
type verifyCall struct {
	verification.Request
	cmd    *cobra.Command
	file   config.File
	tables []string
	asJSON bool
}

// verified is what verify prints as JSON.
type verified struct {
	Equal     bool                  `json:"equal"`
	Listeners []verification.Result `json:"listeners"`
}

func (a *app) verifyCommand() *cobra.Command {
	v := &verifyCall{}
	v.cmd = &cobra.Command{
		Use:   "verify SOURCE TARGET | -c FILE",
		Short: "Compare a target with its source row by row, and repair it",
		Long: `Compare a target with its source row by row, also while both are written, and print the rows
that are missing, extra or changed. Nothing is written without --repair. With -c FILE, filters,
masks, renames and type rules are honoured. It exits with 0 only if all tables are equal in the end.`,
		Example: `  sqlsync verify postgres://app@db/shop mysql://sync@replica/shop --tables orders
  sqlsync verify -c sqlsync.yaml --json
  sqlsync verify -c sqlsync.yaml --repair`,
		Args: argumentCount(0, 2),
		RunE: func(_ *cobra.Command, args []string) error {
			v.Log = a.log
			return v.run(args)
		},
	}
	flags := v.cmd.Flags()
	flags.StringVarP(&v.file.Path, "config", "c", "", "verify the dbsync listeners of this config `FILE`")
	flags.StringVar(&v.Group, "group", "", "verify only the group of this `NAME`")
	flags.StringVar(&v.Listener, "listener", "", "verify only the listener of this `NAME`")
	tablesFlag(v.cmd, &v.tables, "the source's `TABLES` to compare")
	flags.BoolVar(&v.Repair, "repair", false, "mend the target's rows that differ")
	jsonFlag(v.cmd, &v.asJSON)
	flags.IntVar(&v.Limit, "limit", 100, "list at most `N` rows of each table")
	flags.IntVar(&v.Parallel, "parallel", 4, "read a table on up to `N` connections to each side")
	v.Timeout = time.Minute
	flags.Var((*duration)(&v.Timeout), "timeout", "how long to wait for the stream, and for changing rows to agree")
	keyFileFlag(v.cmd, &v.file.KeyFile)
	return v.cmd
}

func (v *verifyCall) run(args []string) error {
	cfg, err := v.configure(args)
	if err != nil {
		return err
	}
	tuneCollector(cfg)
	ctx, stop := signal.NotifyContext(v.cmd.Context(), stopSignals...)
	defer stop()
	results, err := v.Run(ctx, cfg)
	if ctx.Err() != nil {
		return errors.New("verify was interrupted, and has no result")
	} else if err != nil {
		return err
	}
	equal := !slices.ContainsFunc(results, func(r verification.Result) bool { return !r.Equal() })
	if err := sayResult(v.asJSON, verified{equal, results}, verifiedText(results, v.file.Path != "")); err != nil || equal {
		return err
	}
	return errors.New(verifiedFailure(results, v.Repair))
}

func (v *verifyCall) configure(args []string) (*config.Config, error) {
	switch byURL := v.file.Path == ""; {
	case byURL && len(args) != 2, !byURL && len(args) > 0:
		return nil, usageError(v.cmd, "give either the URLs of source and target, or -c FILE")
	case byURL && v.Group+v.Listener != "":
		return nil, usageError(v.cmd, "--group and --listener go with -c FILE")
	case v.Limit < 0 || v.Limit > mostListed:
		return nil, usageError(v.cmd, "--limit must be from 0 to %d", mostListed)
	case v.Parallel < 1 || v.Parallel > mostParallel:
		return nil, usageError(v.cmd, "--parallel must be from 1 to %d", mostParallel)
	case v.Timeout <= 0:
		return nil, usageError(v.cmd, "--timeout must be more than zero")
	case byURL:
		return config.Sync{Node: config.Node{HTTP: config.HTTPOff}, Source: args[0], Target: args[1], Tables: v.tables, KeyFile: v.file.KeyFile}.Config()
	}
	for _, text := range config.SplitTables(v.tables) {
		pattern, err := event.ParsePattern(text)
		if err != nil {
			return nil, usageError(v.cmd, "--tables: %v", err)
		}
		v.Tables = append(v.Tables, pattern)
	}
	if len(v.tables) > 0 && v.Tables == nil {
		return nil, usageError(v.cmd, "--tables names no table")
	}
	return v.file.Load()
}
