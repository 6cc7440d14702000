package cli

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/sqlsync-io/sqlsync/internal/config"
)

// The errors of cobra and pflag repeat the argument, which may be a misplaced URL with its
// password. So all of them are worded here.

var plainWord = regexp.MustCompile(`^[a-zA-Z][a-zA-Z_-]{0,24}$`)

func usageError(cmd *cobra.Command, format string, args ...any) error {
	return config.Place{}.Errorf("%s (see %s --help)", fmt.Sprintf(format, args...), cmd.CommandPath())
}

// commandGroup returns a command that only holds others.
func commandGroup(name, summary string, commands ...*cobra.Command) *cobra.Command {
	group := &cobra.Command{Use: name, Short: summary, Args: cobra.ArbitraryArgs, SuggestionsMinimumDistance: 2}
	group.AddCommand(commands...)
	for _, command := range commands {
		first, _, _ := strings.Cut(command.Example, "\n")
		group.Example = strings.TrimPrefix(group.Example+"\n"+first, "\n")
	}
	group.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 {
			return errors.Join(cmd.Usage(), usageError(cmd, "a command is missing"))
		}
		if !plainWord.MatchString(args[0]) {
			return usageError(cmd, "the first argument must be a command")
		}
		if near := cmd.SuggestionsFor(args[0]); len(near) > 0 {
			return usageError(cmd, "unknown command %q: did you mean %q?", args[0], near[0])
		}
		return usageError(cmd, "unknown command %q", args[0])
	}
	return group
}

func argumentCount(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) < least || len(args) > most {
			return usageError(cmd, "wrong number of arguments (%d): write %s", len(args), cmd.UseLine())
		}
		return nil
	}
}

func flagError(cmd *cobra.Command, err error) error {
	if missing, ok := errors.AsType[*pflag.ValueRequiredError](err); ok {
		return usageError(cmd, "--%s needs a value", missing.GetFlag().Name)
	}
	if invalid, ok := errors.AsType[*pflag.InvalidValueError](err); ok {
		flag := invalid.GetFlag()
		return usageError(cmd, "--%s needs a %s value, such as %s", flag.Name, flag.Value.Type(), flag.DefValue)
	}
	if unknown, ok := errors.AsType[*pflag.NotExistError](err); ok && plainWord.MatchString(unknown.GetSpecifiedName()) {
		dashes := "--"
		if unknown.GetSpecifiedShortnames() != "" {
			dashes = "-"
		}
		return usageError(cmd, "unknown flag %s%s", dashes, unknown.GetSpecifiedName())
	}
	return usageError(cmd, "an argument that starts with a dash is not a flag")
}

// refuseURLsInFlags catches a flag that lacks its value and has taken the URL after it.
func refuseURLsInFlags(cmd *cobra.Command, _ []string) (err error) {
	cmd.Flags().Visit(func(flag *pflag.Flag) {
		if holdsStrayURL(flag) {
			placeholder, _ := pflag.UnquoteUsage(flag)
			err = usageError(cmd, "--%s takes %s, not a URL", flag.Name, placeholder)
		}
	})
	return err
}

var leadingScheme = regexp.MustCompile(`^\s*\w+://`)

func holdsStrayURL(flag *pflag.Flag) bool {
	switch flag.Name {
	case "token", "addr":
		return false
	case "where": // a filter may compare with one
		return leadingScheme.MatchString(flag.Value.String())
	}
	return strings.Contains(flag.Value.String(), "://")
}
