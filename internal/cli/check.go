package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/sqlsync-io/sqlsync/internal/check"
	"github.com/sqlsync-io/sqlsync/internal/config"
	"github.com/sqlsync-io/sqlsync/internal/plain"
)

func checkCommand() *cobra.Command {
	var file config.File
	var s config.Sync
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "check -c FILE | SOURCE [TARGET]",
		Short: "Find all that stands in the way of a run, and say how to mend it",
		Long: `Look at the config, this machine, the cluster, the sources and the listeners, and print each
problem with the SQL or setting that mends it. It changes nothing, and may run beside the node.
It exits 0 if there are warnings at most.`,
		Example: "  sqlsync check -c sqlsync.yaml\n  sqlsync check postgres://app@db/shop mysql://sync@replica/shop --json",
		Args:    argumentCount(0, 2),
	}
	flags := cmd.Flags()
	flags.StringVarP(&file.Path, "config", "c", "", "the config `FILE`")
	jsonFlag(cmd, &asJSON)
	tablesFlag(cmd, &s.Tables, "with a SOURCE, the `TABLES` to check")
	flags.StringVar(&s.Node.DataDir, "data-dir", config.DefaultDataDir, "with a SOURCE, the `DIR` that sync is given")
	flags.StringVar(&s.Existing, "existing", "", "with a TARGET, what sync is told to do with its rows: `replace|keep`")
	keyFileFlag(cmd, &s.KeyFile)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if (len(args) > 0) == (file.Path != "") {
			return usageError(cmd, "give either -c FILE or the source's URL")
		}
		var cfg *config.Config
		var mistakes error
		if file.Path == "" {
			cfg, mistakes = pairConfig(s, args)
		} else if i := slices.IndexFunc(pairFlags, flags.Changed); i >= 0 {
			return usageError(cmd, "--%s goes with a SOURCE", pairFlags[i])
		} else {
			file.KeyFile = s.KeyFile
			cfg, mistakes = file.LoadParts()
		}
		checkup := check.Node(cmd.Context(), cfg, mistakes)
		return errors.Join(sayResult(asJSON, checkup, checkupText(checkup)), verdict(checkup))
	}
	return cmd
}

var pairFlags = []string{"tables", "data-dir", "existing"}

// pairConfig is the configuration of sync for a source and a target, or for a source alone.
func pairConfig(s config.Sync, urls []string) (*config.Config, error) {
	s.Source, s.Target, s.Node.HTTP = urls[0], urls[len(urls)-1], config.HTTPOff
	cfg, err := s.Config()
	if err != nil {
		return nil, err
	}
	if g := &cfg.Groups[0]; len(urls) == 1 {
		g.Subscribers, g.Listeners = g.Listeners[0].Rules, nil
	}
	return cfg, nil
}

// verdict is nil if nothing stands in the way.
func verdict(c check.Checkup) error {
	if c.OK {
		return nil
	}
	err := errors.New("found " + english.Plural(c.Problems, "problem", ""))
	for _, s := range c.Subjects {
		if slices.ContainsFunc(s.Findings, func(f check.Finding) bool { return f.InConfig }) {
			return config.Place{}.Wrap(err)
		}
	}
	return err
}

var levelMarks = map[check.Level]string{check.LevelProblem: "FAIL", check.LevelWarning: "warn"}

// checkupText has a line for each subject, and below it its findings, with their SQL on lines of its own.
func checkupText(c check.Checkup) string {
	var text strings.Builder
	for _, s := range c.Subjects {
		state, heading := "ok", strings.TrimSpace(s.Kind+" "+s.Name)
		if len(s.Findings) > 0 {
			state = levelMarks[s.Findings[0].Level]
		}
		if s.Address != "" {
			heading += ": " + s.Address
		}
		if s.Note != "" {
			heading += " (" + s.Note + ")"
		}
		fmt.Fprintf(&text, "%-4s  %s\n", state, plain.Line(heading))
		for _, f := range s.Findings {
			fmt.Fprintf(&text, "      %s: %s\n", f.Level, plain.Line(f.Message))
			if f.SQL != "" {
				fmt.Fprintf(&text, "          %s\n", plain.Line(f.SQL))
			}
		}
	}
	return text.String() + "\n" + counted(c.Problems, "problem") + ", " + counted(c.Warnings, "warning") + "\n"
}
