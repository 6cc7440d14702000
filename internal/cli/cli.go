// Package cli is the command line: it reads arguments, calls the node or its HTTP interface, and
// prints the outcome. Results go to standard output; logs and progress go to standard error.
package cli

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"runtime"
	"runtime/debug"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sqlsync-io/sqlsync/internal/config"
)

// Exit codes.
const (
	exitDone   = 0
	exitFailed = 1
	exitUsage  = 2
)

// app is what the commands share.
type app struct {
	console *console
	log     *slog.Logger
}

// Run carries out a command line, and returns its exit code.
func Run(args []string) int {
	a := &app{console: newConsole(os.Stderr)}
	root := a.rootCommand()
	root.SetArgs(args)
	err := a.execute(root)
	if err == nil {
		return exitDone
	}
	if _, mistake := errors.AsType[*config.Error](err); mistake {
		return exitUsage
	}
	return exitFailed
}

func (a *app) rootCommand() *cobra.Command {
	root := commandGroup("sqlsync", "Deliver a database's committed changes to other databases and listeners",
		demoCommand(),
		a.syncCommand(),
		initCommand(),
		checkCommand(),
		a.runCommand(),
		statusCommand(),
		waitCommand(),
		reloadCommand(),
		listenerCommands(),
		deadLetterCommands(),
		keygenCommand(), encryptPasswordCommand(),
		membersCommand(),
		handoverCommand(),
		a.tailCommand(),
		a.verifyCommand(),
		a.teardownCommand(),
		schemaCommand(),
		completionCommand(),
		versionCommand())
	root.Example = "  sqlsync demo\n  sqlsync sync postgres://app@db/shop sqlite:shop.db\n  sqlsync init postgres://app@db/shop\n  sqlsync check -c sqlsync.yaml\n  sqlsync run -c sqlsync.yaml"
	root.SilenceErrors, root.SilenceUsage = true, true
	root.CompletionOptions.DisableDefaultCmd = true
	root.Version = version()
	root.SetVersionTemplate("sqlsync {{.Version}}\n")
	root.PersistentPreRunE = func(cmd *cobra.Command, args []string) error {
		if cmd.Name() == cobra.ShellCompRequestCmd {
			addCompletions(root)
		}
		return refuseURLsInFlags(cmd, args)
	}
	root.SetFlagErrorFunc(flagError)
	return root
}

func versionCommand() *cobra.Command {
	return &cobra.Command{
		Use: "version", Short: "Print the version", Example: "  sqlsync version", Args: argumentCount(0, 0),
		RunE: func(*cobra.Command, []string) error { return say("sqlsync %s", version()) },
	}
}

// version is that of sqlsync's module, also in a binary that only imports it.
func version() string {
	module := "(devel)"
	if build, ok := debug.ReadBuildInfo(); ok {
		for _, m := range append(build.Deps, &build.Main) {
			if strings.HasSuffix(m.Path, "sqlsync-io/sqlsync") {
				module = m.Version
			}
		}
	}
	return fmt.Sprintf("%s %s %s/%s", module, runtime.Version(), runtime.GOOS, runtime.GOARCH)
}
