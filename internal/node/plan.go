package node

import (
	"context"
	"fmt"
	"strings"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/check"
	"github.com/sqlsync-io/sqlsync/internal/config"
	"github.com/sqlsync-io/sqlsync/internal/datadir"
	"github.com/sqlsync-io/sqlsync/internal/flow"
	"github.com/sqlsync-io/sqlsync/internal/pipeline"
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

// groupChange is what becomes of one group. Its Next is nil if the node is to run it no more.
type groupChange struct {
	*entry
	*pipeline.Amendment
	// reopen is set if more than listeners and subscribers change.
	reopen bool
}

func (n *Node) plan(ctx context.Context, file config.File, discard bool) (*plan, error) {
	cfg, err := file.Load()
	if err != nil {
		return nil, err
	}
	old := n.config.Load()
	if fixed := old.FixedChanges(cfg); len(fixed) > 0 {
		return nil, config.Place{File: file.Path}.Errorf("%s cannot change while the node runs: undo that, or restart the node", strings.Join(fixed, ", "))
	}
	if cfg.Node.EncryptQueue && !cfg.Keys.Accepts(old.Keys.ID()) {
		return nil, config.Place{}.Errorf("the queue is encrypted with a key that the key file no longer holds: keep the old key after the new one until this reload is done")
	}
	p := &plan{config: cfg, changes: []string{}}
	hosted := cfg.Hosted()
	var checks []func() error
	for _, e := range n.groups.all() {
		was, next := e.Definition(), hosted.Named(e.Name())
		change := groupChange{entry: e, Amendment: &pipeline.Amendment{Next: next, Discard: discard}}
		if next == nil {
			p.note("stopped group %s; its queue stays, and %s", was.Name, datadir.KeptAdvice(was.Name))
		} else {
			if change.reopen = p.compare(was, next); !was.SameSource(*next) {
				checks = append(checks, func() error { return check.SameDatabase(ctx, was, next) })
			}
			checks = append(checks, func() error { return n.checkAmendment(ctx, change) })
		}
		p.groups = append(p.groups, change)
	}
	for _, definition := range hosted {
		if n.groups.find(definition.Name) == nil {
			p.added = append(p.added, definition)
			p.note("added group %s", definition.Name)
			checks = append(checks, func() error { return check.Change(ctx, nil, &definition, "", n.cluster != nil) })
		}
	}
	if len(p.changes) == 0 && old.Digest() != cfg.Digest() {
		p.note("took note of groups that other nodes run")
	}
	return p, flow.Each(checks, flow.Call)
}

func (n *Node) checkAmendment(ctx context.Context, change groupChange) error {
	if err := check.Change(ctx, change.Definition(), change.Next, change.Stream().ID, n.cluster != nil); err != nil {
		return err
	}
	if s := change.running(); s != nil {
		return s.ClearDetached(ctx, change.Amendment)
	}
	return nil
}

func (p *plan) note(format string, args ...any) {
	p.changes = append(p.changes, fmt.Sprintf(format, args...))
}

// compare describes the changes to a group, and reports whether it must be opened again.
func (p *plan) compare(was, next *config.Group) (reopen bool) {
	settings := was.ReopeningChanges(*next)
	if reopen = len(settings) > 0; reopen {
		p.note("restarted group %s for its new %s", next.Name, strings.Join(settings, ", "))
	} else if !was.SameSubscribers(*next) {
		p.note("changed what the subscribers of group %s see", next.Name)
	}
	for _, l := range next.Listeners {
		switch old := was.Listener(l.Name); {
		case old == nil && l.ManualStart:
			p.note("added listener %s/%s, which is left for sqlsync listener start", next.Name, l.Name)
		case old == nil:
			p.note("added listener %s/%s", next.Name, l.Name)
		case !old.Same(l):
			p.note("changed listener %s/%s%s%s", next.Name, l.Name, onlyIn("attached", l.Tables, old.Tables), onlyIn("detached", old.Tables, l.Tables))
		}
	}
	for _, l := range was.Listeners {
		if next.Listener(l.Name) == nil {
			p.note("took out listener %s/%s; its events keep queueing until you add it again, or run: sqlsync listener remove %[1]s/%[2]s", next.Name, l.Name)
		}
	}
	return reopen
}

// onlyIn words the patterns that one selection has and the other lacks.
func onlyIn(verb string, one, other event.Selection) string {
	only := config.Lacking(config.Patterns(one), other)
	if len(only) == 0 {
		return ""
	}
	return fmt.Sprintf("; %s %s", verb, strings.Join(only, ", "))
}
