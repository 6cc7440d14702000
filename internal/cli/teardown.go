package cli

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sqlsync-io/sqlsync/crypto"
	"github.com/sqlsync-io/sqlsync/internal/config"
	"github.com/sqlsync-io/sqlsync/internal/plain"
	"github.com/sqlsync-io/sqlsync/internal/teardown"
)

// teardownCall is one call of the teardown command.
type teardownCall struct {
	*app
	cmd                                   *cobra.Command
	file, keyFile, dataDir, group, stream string
	// cluster is the name of the config file's cluster, if it has one.
	cluster     string
	yes, asJSON bool
	answers     *bufio.Reader
}

func (a *app) teardownCommand() *cobra.Command {
	t := &teardownCall{app: a, answers: bufio.NewReader(os.Stdin)}
	t.cmd = &cobra.Command{
		Use:   "teardown SOURCE | -c FILE",
		Short: "Remove a stream from its source, and its queue from the data directory",
		Long: `Remove what a stream made on its source (slot, publication, triggers, tables), and its
lease and its queue. Targets keep their rows. Without a data directory, list
the streams that are on the source.`,
		Example: "  sqlsync teardown -c sqlsync.yaml\n  sqlsync teardown postgres://app@db/shop --data-dir sqlsync-data --yes",
		Args:    argumentCount(0, 1),
		RunE:    func(_ *cobra.Command, args []string) error { return t.run(args) },
	}
	flags := t.cmd.Flags()
	flags.StringVarP(&t.file, "config", "c", "", "tear down the groups of this config `FILE`")
	flags.StringVar(&t.dataDir, "data-dir", "", "the stream's data `DIR` (default "+config.DefaultDataDir+", or the config's)")
	flags.StringVar(&t.group, "group", "", "tear down only the group of this `NAME`")
	flags.StringVar(&t.stream, "stream", "", "remove the stream with this `ID`, whose data directory is lost")
	flags.BoolVarP(&t.yes, "yes", "y", false, "do not ask")
	flags.BoolVar(&t.asJSON, "json", false, "print a line of JSON for each group")
	keyFileFlag(t.cmd, &t.keyFile)
	return t.cmd
}

func (t *teardownCall) run(args []string) (err error) {
	groups, err := t.chooseGroups(args)
	if err != nil {
		return err
	}
	local, err := teardown.Open(t.dataDir, t.log)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, local.Close()) }()
	started := local.Groups()
	if t.file == "" && t.group == "" && t.stream == "" && len(started) > 0 && !slices.Contains(started, config.DefaultGroup) {
		return usageError(t.cmd, "the data directory holds the groups %s: choose one with --group", strings.Join(started, ", "))
	}
	for _, group := range groups {
		removal, failure := local.Plan(t.cmd.Context(), group, t.cluster, t.stream)
		if failure == nil {
			failure = t.carryOut(group.Name, removal)
		}
		err = errors.Join(err, failure)
	}
	return err
}

// chooseGroups also settles the data directory and the cluster.
func (t *teardownCall) chooseGroups(args []string) ([]config.Group, error) {
	if (len(args) == 1) == (t.file != "") {
		return nil, usageError(t.cmd, "give either the source's URL or -c FILE")
	}
	if t.file == "" {
		t.dataDir = cmp.Or(t.dataDir, config.DefaultDataDir)
		group := config.Group{Name: cmp.Or(t.group, config.DefaultGroup)}
		var noKey, noDir error
		group.Keys, noKey = crypto.LoadKeyring(t.keyFile)
		group.Dir, noDir = os.Getwd()
		mistake := cmp.Or(noKey, group.SetSource(args[0]), config.CheckName(group.Name))
		return []config.Group{group}, cmp.Or(noDir, config.Place{}.Wrap(mistake))
	}
	cfg, err := config.File{Path: t.file, KeyFile: t.keyFile}.Load()
	if err != nil {
		return nil, err
	}
	t.dataDir = cmp.Or(t.dataDir, cfg.Node.DataDir)
	if cfg.Cluster != nil {
		t.cluster = cfg.Cluster.Name
	}
	groups := slices.DeleteFunc(cfg.Groups, func(g config.Group) bool { return t.group != "" && g.Name != t.group })
	switch {
	case len(groups) == 0:
		return nil, usageError(t.cmd, "%s has no such group: for one that was taken out, give its source's URL and --data-dir", t.file)
	case len(groups) > 1 && t.stream != "":
		return nil, usageError(t.cmd, "with --stream, choose the source with --group")
	}
	return groups, nil
}

func (t *teardownCall) carryOut(group string, r *teardown.Removal) error {
	if r.Stream == "" {
		return t.list(group, r)
	}
	question := fmt.Sprintf("Remove stream %s from %s?", r.Stream, r.Source)
	if r.Folder != "" {
		question += " Changes that are not delivered yet are lost, with " + r.Folder + "."
	} else {
		question += " A sqlsync that still uses it will have to copy everything again."
	}
	if !t.yes && !t.confirm(question) {
		return fmt.Errorf("stream %s was not removed: answer yes, or pass --yes", r.Stream)
	}
	done, err := r.Remove(t.cmd.Context())
	text := ""
	for _, step := range done {
		text += plain.Line(step) + "\n"
	}
	return errors.Join(err, sayResult(t.asJSON, tornDown{Group: group, Source: r.Source, Streams: []string{r.Stream}, Done: append([]string{}, done...)}, text))
}

// tornDown is the streams that a source was found to have, and what was done to remove one.
type tornDown struct {
	Group   string   `json:"group"`
	Source  string   `json:"source"`
	Streams []string `json:"streams"`
	Done    []string `json:"done"`
}

// list prints the streams' ids as the result, for a group whose own stream is not known.
func (t *teardownCall) list(group string, r *teardown.Removal) error {
	text := plain.Lines(strings.Join(append([]string{plain.Line("Streams on " + r.Source + ":")}, r.Found...), "\n"))
	if len(r.Found) == 0 {
		text = plain.Line(r.Source + " holds no streams")
	}
	err := sayResult(t.asJSON, tornDown{Group: group, Source: r.Source, Streams: append([]string{}, r.Found...), Done: []string{}}, text+"\n")
	if err != nil || len(r.Found) == 0 {
		return err
	}
	remedy := fmt.Sprintf("nothing was removed, because the data directory %s holds no stream of group %s: pass --data-dir, or choose a stream with --stream ID", t.dataDir, group)
	if t.yes {
		return errors.New(remedy)
	}
	t.console.println(plain.Line(remedy))
	return nil
}

func (t *teardownCall) confirm(question string) bool {
	t.console.println(plain.Line(question) + " [y/N]")
	answer, _ := t.answers.ReadString('\n') // the end of the input means no
	return slices.Contains([]string{"y", "yes"}, strings.ToLower(strings.TrimSpace(answer)))
}
