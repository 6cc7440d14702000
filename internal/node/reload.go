package node

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/sqlsync-io/sqlsync/internal/config"
	"github.com/sqlsync-io/sqlsync/internal/control"
	"github.com/sqlsync-io/sqlsync/internal/flow"
)

const (
	// retirePatience is how long a group that a reload stops has for its batches in hand.
	retirePatience  = 10 * time.Second
	reloadProbation = time.Minute
)

// Reload has every live member apply its own config file, once all of them have checked it.
func (n *Node) Reload(ctx context.Context, o control.ReloadOptions) ([]control.Reloaded, error) {
	if n.cluster != nil && !o.Local {
		return n.cluster.reload(ctx, o)
	}
	changes, err := n.reload(ctx, reloadOrder{Discard: o.Discard})
	if err != nil {
		return nil, err
	}
	return []control.Reloaded{{Node: n.name, Changes: changes}}, nil
}

// ReloadText applies a text in place of this node's config file, and keeps it for later reloads.
func (n *Node) ReloadText(ctx context.Context, text []byte) error {
	_, err := n.reload(ctx, reloadOrder{text: append([]byte{}, text...)})
	return err
}

// reloadOrder is one node's part in a reload.
type reloadOrder struct {
	CheckOnly bool `json:"check_only"`
	Discard   bool `json:"discard"`
	text      []byte
}

// reload returns the changes that it has made. A failure stays in the status until one succeeds.
func (n *Node) reload(ctx context.Context, o reloadOrder) ([]string, error) {
	file := n.config.Load().File
	if o.text != nil {
		file.Text = o.text
	}
	if file.Path == "" {
		return nil, config.Place{}.Errorf("this node was started by sqlsync sync, and has no config file to reload: start it with sqlsync run -c FILE")
	}
	ctx, cancel := flow.Until(ctx, n.stopping)
	defer cancel()
	select {
	case <-n.following.Done():
	case <-ctx.Done():
	}
	n.changing.Lock()
	defer n.changing.Unlock()
	switch {
	case n.stopping.Err() != nil:
		return nil, control.ErrStopping
	case ctx.Err() != nil:
		return nil, ctx.Err()
	}
	plan, err := n.plan(ctx, file, o.Discard)
	if err != nil {
		return nil, n.reloadFailed("was refused, and changed nothing", err)
	}
	if o.CheckOnly {
		return nil, nil
	}
	// From here on the caller's patience does not count.
	added, err := n.openGroups(n.stopping, plan.config, plan.added)
	if err != nil {
		return nil, n.reloadFailed("was refused, and changed nothing", err)
	}
	if err := n.apply(plan, added); err != nil {
		return nil, n.reloadFailed("was applied only in part: mend the cause, and reload again", err)
	}
	n.reloadProblem.Store(nil)
	for _, change := range plan.changes {
		n.log.Info(change)
	}
	n.log.Info("reloaded the config", "changes", len(plan.changes))
	return plan.changes, nil
}

func (n *Node) reloadFailed(outcome string, cause error) error {
	problem := fmt.Sprintf("on node %s the last reload %s: %v", n.name, outcome, cause)
	n.reloadProblem.Store(&problem)
	n.log.Error("the reload "+outcome, "error", cause)
	return fmt.Errorf("the reload %s: %w", outcome, cause)
}

// justReloaded reports whether a failure may be a reload's doing. The node then stays up, so that
// another reload can mend it.
func (n *Node) justReloaded() bool {
	at := n.reloadedAt.Load()
	return at != nil && time.Since(*at) < reloadProbation
}

// apply carries out a plan whose added groups have been opened.
func (n *Node) apply(plan *plan, added []localGroup) error {
	defer func() { n.reloadedAt.Store(new(time.Now())) }()
	n.reloadedAt.Store(new(time.Now()))
	n.config.Store(plan.config)
	n.launch(added)
	err := flow.Each(plan.groups, func(change groupChange) error {
		if change.Next != nil && !change.reopen {
			return change.amend(n.stopping, change.Amendment)
		}
		err := n.retire(change)
		if change.Next == nil {
			return err
		}
		reopened, openErr := n.openGroups(n.stopping, plan.config, []config.Group{*change.Next})
		if openErr != nil {
			reopened, _ = n.openGroups(n.stopping, plan.config, []config.Group{*change.Definition()}) // the first failure says more
		}
		n.launch(reopened)
		return errors.Join(err, openErr)
	})
	if n.cluster != nil {
		n.cluster.announce()
	}
	if n.OnReload != nil {
		n.OnReload(plan.config)
	}
	return err
}

func (n *Node) launch(groups []localGroup) {
	for _, g := range groups {
		if h, hosted := g.(*hostedGroup); hosted {
			h.enlist()
		}
	}
	for _, e := range n.groups.add(n.config.Load(), groups...) {
		e.launch(n.abandoned, n.stopping)
	}
}

// retire stops and closes a group, and leaves its folder.
func (n *Node) retire(change groupChange) error {
	var err error
	if s := change.running(); s != nil {
		defer time.AfterFunc(retirePatience, s.Abandon).Stop()
		if change.Next != nil {
			err = s.LetGo(n.stopping, change.Amendment)
		}
	}
	err = errors.Join(err, change.stop())
	n.groups.remove(change.entry)
	if n.cluster != nil && change.Next == nil {
		n.cluster.gossip.RemoveGroup(change.Name())
	}
	return errors.Join(err, change.Close())
}
