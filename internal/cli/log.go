package cli

import (
	"cmp"
	"context"
	"log/slog"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/sqlsync-io/sqlsync/connection"
	"github.com/sqlsync-io/sqlsync/internal/logging"
	"github.com/sqlsync-io/sqlsync/internal/plain"
)

const (
	logFormatVariable = "SQLSYNC_LOG_FORMAT"
	logLevelVariable  = "SQLSYNC_LOG_LEVEL"
	// logBurst is how often one warning is written in a minute.
	logBurst   = 10
	sweepEvery = 5 * time.Second
)

var logLevels = map[string]slog.Level{"debug": slog.LevelDebug, "info": slog.LevelInfo, "warn": slog.LevelWarn, "error": slog.LevelError}

// execute runs a command line with the log that it asks for, and reports its failure.
func (a *app) execute(root *cobra.Command) error {
	flags := root.PersistentFlags()
	format := flags.String("log-format", "", "write the log as `text|json` (default $"+logFormatVariable+", or text)")
	level := flags.String("log-level", "", "log from this `LEVEL` up: debug, info, warn or error (default $"+logLevelVariable+", or info)")
	report := func(err error) { a.console.println("sqlsync: " + plain.Lines(err.Error())) }
	flush := func() {}
	before := root.PersistentPreRunE
	root.PersistentPreRunE = func(cmd *cobra.Command, args []string) error {
		least, known := logLevels[cmp.Or(*level, os.Getenv(logLevelVariable), "info")]
		if !known {
			return usageError(cmd, "--log-level and %s take debug, info, warn or error", logLevelVariable)
		}
		switch cmp.Or(*format, os.Getenv(logFormatVariable), "text") {
		case "text":
			flush = a.startLog(logging.Text(a.console.println, least))
		case "json":
			handler := logging.JSON(a.console.println, least)
			flush, a.console.terminal = a.startLog(handler), false
			report = func(err error) { slog.New(handler).Error("sqlsync has failed", "error", err) }
		default:
			return usageError(cmd, "--log-format and %s take text or json", logFormatVariable)
		}
		return before(cmd, args)
	}
	err := profiled(root.Execute)
	if flush(); err != nil {
		report(err)
	}
	return err
}

// startLog throttles a handler. flush writes the counts that are still held back.
func (a *app) startLog(handler slog.Handler) (flush func()) {
	throttle := logging.NewThrottle(handler, logBurst)
	a.log = slog.New(throttle)
	ctx, stop := context.WithCancel(context.Background())
	go func() {
		for connection.Sleep(ctx, sweepEvery) == nil {
			_ = throttle.Sweep(time.Now()) // the console reports no failure
		}
	}()
	return func() {
		stop()
		_ = throttle.Sweep(time.Now().Add(logging.Window))
	}
}
