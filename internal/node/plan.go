package node

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/config"
)

// plan is what a reload will do. Making it checks the configuration, and changes nothing.
type plan struct {
	config *config.Config
	// added are the groups to open, and groups has all that are open already.
	added  []config.Group
	groups []groupChange
	// changes describes it to the operator.
	changes []string
}

// groupChange is what becomes of one group. Its next is nil if the node is to run it no more.
type groupChange struct {
	*entry
	*amendment
	// reopen is set if more than listeners and subscribers change.
	reopen bool
}

func (n *Node) plan(ctx context.Context, file config.File, discard bool) (*plan, error) {
	cfg, err := file.Load()
	if err != nil {
		return nil, err
	}
	old := n.config.Load()
	if fixed := fixedSettings(old, cfg); len(fixed) > 0 {
		return nil, config.Place{File: file.Path}.Errorf("%s cannot change while the node runs: undo that, or restart the node", strings.Join(fixed, ", "))
	}
	if cfg.Node.EncryptQueue && !cfg.Keys.Accepts(old.Keys.ID()) {
		return nil, config.Place{}.Errorf("the queue is encrypted with a key that the key file no longer holds: keep the old key after the new one until this reload is done")
	}
	p := &plan{config: cfg, changes: []string{}}
	hosted := hostedBy(cfg)
	var checks []func() error
	for _, e := range n.groups.all() {
		was, next := e.definition(), definitionOf(hosted, e.name())
		change := groupChange{entry: e, amendment: &amendment{next: next, discard: discard}}
		if next == nil {
			p.note("stopped group %s; its queue stays, and %s", was.Name, keptGroup(was.Name))
		} else {
			if change.reopen = p.compare(was, next); !was.SameSource(*next) {
				checks = append(checks, func() error { return checkSameDatabase(ctx, was, next) })
			}
			checks = append(checks, func() error { return n.checkAmendment(ctx, cfg, change) })
		}
		p.groups = append(p.groups, change)
	}
	for _, definition := range hosted {
		if n.groups.find(definition.Name) == nil {
			p.added = append(p.added, definition)
			p.note("added group %s", definition.Name)
			checks = append(checks, func() error { return n.newGroup(cfg, definition).vet(ctx, nil, n.cluster != nil) })
		}
	}
	if len(p.changes) == 0 && old.Digest() != cfg.Digest() {
		p.note("took note of groups that other nodes run")
	}
	return p, each(checks, func(check func() error) error { return check() })
}

func (n *Node) checkAmendment(ctx context.Context, cfg *config.Config, change groupChange) error {
	trial := n.newGroup(cfg, *change.next)
	trial.saved = change.bound()
	if err := trial.vet(ctx, change.definition(), n.cluster != nil); err != nil {
		return err
	}
	if s := change.running(); s != nil {
		return s.pipeline().clearDetached(ctx, change.amendment)
	}
	return nil
}

func (p *plan) note(format string, args ...any) {
	p.changes = append(p.changes, fmt.Sprintf(format, args...))
}

// differing lists the settings that are marked as changed.
func differing(changed map[string]bool) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(changed)), func(name string) bool { return !changed[name] })
}

// fixedSettings names what differs, and takes a restart.
func fixedSettings(old, next *config.Config) []string {
	a, b := old.Node, next.Node
	changed := map[string]bool{
		"node.name":           a.Name != b.Name,
		"node.data_dir":       a.DataDir != b.DataDir,
		"node.http":           a.HTTP != b.HTTP,
		"node.http_token":     a.HTTPToken != b.HTTPToken,
		"node.http_cert":      a.HTTPCert != b.HTTPCert,
		"node.http_key":       a.HTTPKey != b.HTTPKey,
		"node.http_advertise": a.HTTPAdvertise != b.HTTPAdvertise,
		"node.encrypt_queue":  a.EncryptQueue != b.EncryptQueue,
		"node.server_groups":  !slices.Equal(a.ServerGroups, b.ServerGroups),
		"node.host_data":      a.HostData != b.HostData,
	}
	if !old.Cluster.Same(next.Cluster) {
		changed[changedInCluster(old.Cluster, next.Cluster)] = true
	}
	for _, was := range old.Groups {
		if g := definitionOf(next.Groups, was.Name); g != nil {
			// Members that reload at different moments would look for the lease in different places.
			changed["groups."+g.Name+".arbiter"] = old.Cluster != nil && was.Arbiter != g.Arbiter
			changed["the kind of groups."+g.Name+".source"] = kindOfSource(was) != kindOfSource(*g)
		}
	}
	return differing(changed)
}

func changedInCluster(a, b *config.Cluster) string {
	switch {
	case a == nil || b == nil:
		return "the cluster section"
	case a.Name != b.Name:
		return "cluster.name"
	case a.Bind != b.Bind:
		return "cluster.bind"
	case a.Advertise != b.Advertise:
		return "cluster.advertise"
	case !slices.Equal(a.Peers, b.Peers):
		return "cluster.peers"
	}
	return "cluster.key and cluster.other_keys"
}

func kindOfSource(g config.Group) string {
	if g.Connector != nil {
		return g.Connector.Type
	}
	return string(g.Engine)
}

// compare describes the changes to a group, and reports whether it must be opened again.
func (p *plan) compare(was, next *config.Group) (reopen bool) {
	settings := differing(map[string]bool{
		"source":           !was.SameSource(*next),
		"max_queue_disk":   was.MaxQueueDisk != next.MaxQueueDisk,
		"max_queue_memory": was.MaxQueueMemory != next.MaxQueueMemory,
		"max_source_lag":   was.MaxSourceLag != next.MaxSourceLag,
		"retention":        was.Retention != next.Retention,
		"reconnect":        was.Delay != next.Delay || was.GiveUpAfter != next.GiveUpAfter,
		"server_group":     was.ServerGroup != next.ServerGroup,
		"redundancy":       was.Redundancy != next.Redundancy,
		"subscribers":      (was.Subscribers == nil) != (next.Subscribers == nil),
		"key":              !was.Keys.Equal(next.Keys),
	})
	if reopen = len(settings) > 0; reopen {
		p.note("restarted group %s for its new %s", next.Name, strings.Join(settings, ", "))
	} else if !was.SameSubscribers(*next) {
		p.note("changed what the subscribers of group %s see", next.Name)
	}
	for _, l := range next.Listeners {
		switch old := listenerOf(was, l.Name); {
		case old == nil && l.ManualStart:
			p.note("added listener %s/%s, which is left for sqlsync listener start", next.Name, l.Name)
		case old == nil:
			p.note("added listener %s/%s", next.Name, l.Name)
		case !old.Same(l):
			p.note("changed listener %s/%s%s%s", next.Name, l.Name, onlyIn("attached", l.Tables, old.Tables), onlyIn("detached", old.Tables, l.Tables))
		}
	}
	for _, l := range was.Listeners {
		if listenerOf(next, l.Name) == nil {
			p.note("took out listener %s/%s; its events keep queueing until you add it again, or run: sqlsync listener remove %[1]s/%[2]s", next.Name, l.Name)
		}
	}
	return reopen
}

// onlyIn words the patterns that one selection has and the other lacks.
func onlyIn(verb string, one, other event.Selection) string {
	only := lacking(patternsOf(one), other)
	if len(only) == 0 {
		return ""
	}
	return fmt.Sprintf("; %s %s", verb, strings.Join(only, ", "))
}

// patternsOf is equal for selections that differ only in order and repeats.
func patternsOf(selection event.Selection) (texts []string) {
	for _, pattern := range selection {
		texts = append(texts, pattern.String())
	}
	slices.Sort(texts)
	return slices.Compact(texts)
}

func listenerOf(g *config.Group, name string) *config.Listener {
	if i := slices.IndexFunc(g.Listeners, func(l config.Listener) bool { return l.Name == name }); i >= 0 {
		return &g.Listeners[i]
	}
	return nil
}
