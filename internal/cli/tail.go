package cli

import (
	"bufio"
	"context"
	"errors"
	"os"
	"os/signal"
	"slices"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/sqlsync-io/sqlsync/internal/admin"
	"github.com/sqlsync-io/sqlsync/internal/plain"
)

// errEnough ends a tail well: it has printed its count, or its reader has gone.
var errEnough = errors.New("enough events are printed")

// tail is one call of the tail command.
type tail struct {
	*app
	cmd                         *cobra.Command
	tables                      []string
	group, from, where, keyFile string
	asJSON                      bool
	isJanitor                   bool
	count, printed              uint
	out                         *bufio.Writer
}

func (a *app) tailCommand() *cobra.Command {
	t := &tail{app: a, out: bufio.NewWriterSize(os.Stdout, 64<<10)}
	t.cmd = &cobra.Command{
		Use:   "tail SOURCE | --group GROUP",
		Short: "Print changes as they commit",
		Long: `Print changes as they commit, until Ctrl-C.

With a SOURCE, tail sets up a capture of its own, and removes it from the source when it ends.
With --group, it subscribes to a running node, whose group must have a subscribers section.`,
		Example: "  sqlsync tail postgres://app@db/shop --tables orders\n  sqlsync tail --group shop --json",
		Args:    argumentCount(0, 1),
	}
	flags := t.cmd.Flags()
	tablesFlag(t.cmd, &t.tables, "the `TABLES` to follow")
	flags.BoolVar(&t.asJSON, "json", false, "print one JSON event a line")
	flags.UintVarP(&t.count, "count", "n", 0, "exit after `N` events")
	flags.StringVar(&t.keyFile, "key-file", "", "with a SOURCE, the `FILE` that holds the key to its enc: password (default $SQLSYNC_KEY)")
	flags.StringVar(&t.group, "group", "", "follow this `GROUP` of a running node")
	flags.StringVar(&t.from, "from", "now", "with --group, the `PLACE` to begin after: start, now, a time or an event's id")
	flags.StringVar(&t.where, "where", "", "with --group, print only the rows that meet this `FILTER`")
	flags.BoolVar(&t.isJanitor, janitorFlag, false, "clean up after the tail that started this process")
	flags.Lookup(janitorFlag).Hidden = true
	return remote(t.cmd, t.run)
}

func (t *tail) run(client admin.Client, args []string) error {
	// A closed pipe must not kill the process before it has cleaned up.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	if t.isJanitor {
		return t.serveAsJanitor()
	}
	if (len(args) == 1) == (t.group != "") {
		return usageError(t.cmd, "give either the source's URL or --group GROUP")
	}
	endings := slices.Clone(stopSignals)
	if !signal.Ignored(syscall.SIGHUP) { // as it is under nohup
		endings = append(endings, syscall.SIGHUP)
	}
	ctx, stop := signal.NotifyContext(t.cmd.Context(), endings...)
	defer stop()
	if t.group != "" {
		return t.followGroup(ctx, client)
	}
	for _, name := range []string{"from", "where", "addr", "token", "ca"} {
		if t.cmd.Flags().Changed(name) {
			return usageError(t.cmd, "--%s goes with --group", name)
		}
	}
	return t.followSource(ctx, args[0])
}

// print takes an event's JSON. It returns errEnough for the last one that is wanted.
func (t *tail) print(envelope []byte) (err error) {
	if t.asJSON {
		_, _ = t.out.Write(plain.JSON(envelope)) // the writer keeps its error
		err = t.out.WriteByte('\n')
	} else {
		err = printChange(t.out, envelope, t.printed == 0)
	}
	if t.printed++; err == nil && t.printed == t.count {
		return errEnough
	}
	return err
}

// write prints events and flushes. It returns when ctx ends, even if a reader such as a pager keeps
// the write blocked; nothing may be written after that.
func (t *tail) write(ctx context.Context, envelopes ...[]byte) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	done := make(chan error, 1)
	go func() {
		var err error
		for i := 0; i < len(envelopes) && err == nil; i++ {
			err = t.print(envelopes[i])
		}
		if failure := t.out.Flush(); errors.Is(failure, syscall.EPIPE) {
			err = errEnough
		} else if failure != nil {
			err = failure
		}
		done <- err
	}()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}
