package cli

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/sqlsync-io/sqlsync/internal/admin"
	"github.com/sqlsync-io/sqlsync/internal/config"
	"github.com/sqlsync-io/sqlsync/internal/control"
)

// completionTimeout is how long a key press may wait for the node.
const completionTimeout = 2 * time.Second

func completionCommand() *cobra.Command {
	return &cobra.Command{
		Use: "completion bash|zsh|fish", Short: "Print a script that completes commands, flags, groups and listeners", Args: argumentCount(1, 1),
		Example: `  source <(sqlsync completion bash)
  sqlsync completion zsh > "${fpath[1]}/_sqlsync"
  sqlsync completion fish > ~/.config/fish/completions/sqlsync.fish`,
		RunE: func(cmd *cobra.Command, args []string) error {
			switch args[0] {
			case "bash":
				return cmd.Root().GenBashCompletionV2(cmd.OutOrStdout(), true)
			case "zsh":
				return cmd.Root().GenZshCompletion(cmd.OutOrStdout())
			case "fish":
				return cmd.Root().GenFishCompletion(cmd.OutOrStdout(), true)
			}
			return usageError(cmd, "name the shell: bash, zsh or fish")
		},
	}
}

// addCompletions reads what a command's arguments and flags take off their placeholders.
func addCompletions(cmd *cobra.Command) {
	for _, child := range cmd.Commands() {
		addCompletions(child)
	}
	if !cmd.HasSubCommands() {
		cmd.ValidArgsFunction = completeArgument
	}
	cmd.LocalFlags().VisitAll(func(flag *pflag.Flag) {
		placeholder, _ := pflag.UnquoteUsage(flag)
		complete := cobra.FixedCompletions(wordsOf(placeholder), cobra.ShellCompDirectiveNoFileComp)
		switch {
		case placeholder == "FILE":
			return
		case placeholder == "DIR":
			complete = cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs)
		case placeholder == "LEVEL":
			complete = cobra.FixedCompletions(slices.Sorted(maps.Keys(logLevels)), cobra.ShellCompDirectiveNoFileComp)
		case flag.Name == "group", flag.Name == "listener":
			complete = func(cmd *cobra.Command, _ []string, _ string) ([]string, cobra.ShellCompDirective) {
				return namesFor(cmd, flag.Name == "listener"), cobra.ShellCompDirectiveNoFileComp
			}
		}
		_ = cmd.RegisterFlagCompletionFunc(flag.Name, complete) // it fails only for a flag that has one
	})
}

// wordsOf returns the fixed choices in a placeholder such as BOOKMARK|start.
func wordsOf(placeholder string) []string {
	if !strings.Contains(placeholder, "|") {
		return nil
	}
	return slices.DeleteFunc(strings.Split(placeholder, "|"), func(word string) bool { return word != strings.ToLower(word) || strings.HasPrefix(word, "-") })
}

func completeArgument(cmd *cobra.Command, args []string, _ string) (words []string, _ cobra.ShellCompDirective) {
	if placeholders := strings.Fields(cmd.Use)[1:]; len(args) < len(placeholders) {
		switch placeholder := placeholders[len(args)]; placeholder {
		case "GROUP", "GROUP/NAME":
			words = namesFor(cmd, placeholder != "GROUP")
		case "ID|--all":
			words = letterIDs(cmd, args[0])
		default:
			words = wordsOf(placeholder)
		}
	}
	return words, cobra.ShellCompDirectiveNoFileComp
}

// namesFor lists groups, or listeners, from the command's config file if it has one, or else from its node.
func namesFor(cmd *cobra.Command, listeners bool) (names []string) {
	add := func(group, listener string) {
		if !listeners {
			names = append(names, group)
		} else if listener != "" {
			names = append(names, group+"/"+listener)
		}
	}
	if path, _ := cmd.Flags().GetString("config"); path != "" {
		for group, all := range (config.File{Path: path}).Names() {
			for _, listener := range append(all, "") {
				add(group, listener)
			}
		}
	} else if report, err := askBriefly(cmd, admin.Client.Status); err == nil {
		for _, g := range report.Groups {
			add(g.Name, "")
			for _, l := range g.Listeners {
				add(g.Name, l.Name)
			}
		}
	}
	return safeWords(names)
}

func letterIDs(cmd *cobra.Command, listener string) (ids []string) {
	group, name, err := listenerArgument(cmd, listener)
	if err != nil {
		return nil
	}
	list, _ := askBriefly(cmd, func(client admin.Client, ctx context.Context) (control.DeadLetters, error) { // a failure leaves none
		return admin.Ask[control.DeadLetters](ctx, client, control.Command{Verb: control.ListDeadLetters, Group: group, Listener: name})
	})
	for _, letter := range list.DeadLetters {
		ids = append(ids, letter.ID)
	}
	return safeWords(ids)
}

// safeWords keeps from the shell whatever is not made of names.
func safeWords(words []string) []string {
	slices.Sort(words)
	return slices.DeleteFunc(slices.Compact(words), func(word string) bool {
		return slices.ContainsFunc(strings.Split(word, "/"), func(name string) bool { return config.CheckName(name) != nil })
	})
}

func askBriefly[T any](cmd *cobra.Command, ask func(admin.Client, context.Context) (T, error)) (answer T, _ error) {
	if cmd.Flags().Lookup("addr") == nil {
		return answer, errors.ErrUnsupported
	}
	client, err := clientOf(cmd)
	if err != nil {
		return answer, err
	}
	ctx, cancel := context.WithTimeout(context.Background(), completionTimeout)
	defer cancel()
	return ask(client, ctx)
}
