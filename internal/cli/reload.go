package cli

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/sqlsync-io/sqlsync/internal/admin"
	"github.com/sqlsync-io/sqlsync/internal/control"
)

func reloadCommand() *cobra.Command {
	var o control.ReloadOptions
	var asJSON bool
	cmd := &cobra.Command{
		Use: "reload", Short: "Apply the config file: add and take out listeners, attach and detach tables", Args: argumentCount(0, 0),
		Long: `Have every live member read its own config file again. If any of them finds a mistake,
none changes anything. What the files leave as it was keeps running.`,
	}
	cmd.Example = "  sqlsync reload\n  sqlsync reload --local --addr 10.0.0.2:7070"
	jsonFlag(cmd, &asJSON)
	cmd.Flags().BoolVar(&o.Local, "local", false, "reload only the node at --addr, as SIGHUP does")
	cmd.Flags().BoolVar(&o.Discard, "discard", false, "detach tables even if that discards undelivered events")
	return remote(cmd, func(client admin.Client, _ []string) error {
		reloaded, err := client.Reload(cmd.Context(), o)
		if asJSON {
			return errors.Join(err, sayJSON(map[string][]control.Reloaded{"nodes": append([]control.Reloaded{}, reloaded...)}))
		}
		for _, r := range reloaded {
			if len(r.Changes) == 0 {
				r.Changes = []string{"reloaded, and nothing has changed"}
			}
			for _, change := range r.Changes {
				err = errors.Join(err, say("node %s: %s", r.Node, change))
			}
		}
		return err
	})
}
