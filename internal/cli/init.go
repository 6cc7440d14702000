package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/sqlsync-io/sqlsync/crypto"
	"github.com/sqlsync-io/sqlsync/internal/check"
	"github.com/sqlsync-io/sqlsync/internal/config"
)

func initCommand() *cobra.Command {
	var draft config.Draft
	var s config.Sync
	cmd := &cobra.Command{
		Use:   "init [SOURCE [TARGET]]",
		Short: "Look at a source, and write a config file for it",
		Long: `Look at a source, and write a short config file that replicates it to TARGET, or else to a
SQLite file. Passwords are encrypted if there is a key, and are otherwise left to variables.
It changes no database, and never replaces a file.`,
		Example: "  sqlsync init postgres://app@db/shop\n  sqlsync init mysql://app@db/shop postgres://sync@replica/shop -c shop.yaml --tables orders,customers",
		Args:    argumentCount(0, 2),
	}
	flags := cmd.Flags()
	flags.StringVarP(&draft.Path, "config", "c", "sqlsync.yaml", "the `FILE` to write")
	tablesFlag(cmd, &s.Tables, "the `TABLES` to replicate")
	flags.StringVar(&draft.DataDir, "data-dir", "", "the `DIR` that is to hold the queue (default "+config.DefaultDataDir+", beside the file)")
	keyFileFlag(cmd, &s.KeyFile)
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		if _, err := os.Lstat(draft.Path); err == nil {
			return alreadyThere(draft.Path)
		}
		if draft.Patterns = config.SplitTables(s.Tables); len(args) > 0 {
			if err := lookAt(cmd.Context(), s, args, &draft); err != nil {
				return err
			}
		}
		text, variables, err := draft.Text()
		if err == nil {
			err = writeNew(draft.Path, text)
		}
		if err != nil {
			return err
		}
		return sayNextSteps(draft, variables, s.KeyFile)
	}
	return cmd
}

// lookAt completes a draft from the URLs. It fails on a mistake in them, or a source that shows no table.
func lookAt(ctx context.Context, s config.Sync, urls []string, draft *config.Draft) error {
	cfg, err := pairConfig(s, urls)
	if err != nil {
		return err
	}
	if draft.Source, draft.Keys = strings.TrimSpace(urls[0]), cfg.Keys; len(urls) == 2 {
		draft.Target = urls[1]
	}
	draft.Tables, err = check.Tables(ctx, cfg.Groups[0])
	return err
}

func alreadyThere(path string) error {
	return config.Place{}.Errorf("%s is already there, and was left as it is: name another file with -c", path)
}

func writeNew(path, text string) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if errors.Is(err, fs.ErrExist) {
		return alreadyThere(path)
	} else if err != nil {
		return fmt.Errorf("cannot write the config file: %w: name another with -c", err)
	}
	_, err = file.WriteString(text)
	if err = errors.Join(err, file.Close()); err != nil {
		return errors.Join(err, os.Remove(path))
	}
	return nil
}

func sayNextSteps(draft config.Draft, variables []string, keyFile string) error {
	lines := []string{"Wrote " + draft.Path + ". Next:"}
	if len(draft.Tables) > 0 {
		lines[0] = fmt.Sprintf("Wrote %s, for %s. Next:", draft.Path, english.Plural(len(draft.Tables), "table", ""))
	}
	for _, name := range slices.Compact(variables) {
		lines = append(lines, "  export "+name+"=…")
	}
	arguments := " -c " + draft.Path
	if keyFile != "" {
		arguments += " --key-file " + keyFile
	}
	lines = append(lines, "  sqlsync check"+arguments, "  sqlsync run"+arguments)
	if len(variables) > 0 && draft.Source != "" {
		lines = append(lines, "The file holds no password. With a key in $"+crypto.KeyVariable+" or --key-file, init writes them encrypted.")
	}
	var err error
	for _, line := range lines {
		err = errors.Join(err, say("%s", line))
	}
	return err
}
