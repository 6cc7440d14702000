package node

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/sqlsync-io/sqlsync/cluster/gossip"
	"github.com/sqlsync-io/sqlsync/cluster/link"
	"github.com/sqlsync-io/sqlsync/internal/config"
)

const (
	reloadRoute = "/node/reload"
	// ReloadTimeout outlasts the checks and the changes of all members.
	ReloadTimeout = 3 * time.Minute
	// retirePatience is how long a group that a reload stops has for its batches in hand.
	retirePatience  = 10 * time.Second
	reloadProbation = time.Minute
)

// ReloadOptions say how far a reload goes.
type ReloadOptions struct {
	// Local leaves the other members alone.
	Local bool `json:"local"`
	// Discard lets tables be detached whose events have not all been delivered.
	Discard bool `json:"discard"`
}

// Reloaded is what a reload has done on one node.
type Reloaded struct {
	Node    string   `json:"node"`
	Changes []string `json:"changes"`
}

// Reload has every live member apply its own config file, once all of them have checked it.
func (n *Node) Reload(ctx context.Context, o ReloadOptions) ([]Reloaded, error) {
	if n.cluster != nil && !o.Local {
		return n.cluster.reload(ctx, o)
	}
	changes, err := n.reload(ctx, reloadOrder{Discard: o.Discard})
	if err != nil {
		return nil, err
	}
	return []Reloaded{{n.name, changes}}, nil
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
	ctx, cancel := until(ctx, n.stopping)
	defer cancel()
	select {
	case <-n.following.Done():
	case <-ctx.Done():
	}
	n.changing.Lock()
	defer n.changing.Unlock()
	switch {
	case n.stopping.Err() != nil:
		return nil, ErrStopping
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

// ownProblems are those of the node as a whole.
func (n *Node) ownProblems() (problems findings) {
	if problem := n.reloadProblem.Load(); problem != nil {
		problems.add(ReloadFailed, "%s", *problem)
	}
	for _, name := range n.dir.startedGroups() {
		if definitionOf(n.config.Load().Groups, name) == nil {
			problems.add(GroupNotConfigured, "the data directory of node %s holds group %s, which is not in the configuration, and %s", n.name, name, keptGroup(name))
		}
	}
	return problems
}

// apply carries out a plan whose added groups have been opened.
func (n *Node) apply(plan *plan, added []localGroup) error {
	defer func() { n.reloadedAt.Store(new(time.Now())) }()
	n.reloadedAt.Store(new(time.Now()))
	n.config.Store(plan.config)
	n.launch(added)
	err := each(plan.groups, func(change groupChange) error {
		if change.next != nil && !change.reopen {
			return change.amend(n.stopping, change.amendment)
		}
		err := n.retire(change)
		if change.next == nil {
			return err
		}
		reopened, openErr := n.openGroups(n.stopping, plan.config, []config.Group{*change.next})
		if openErr != nil {
			reopened, _ = n.openGroups(n.stopping, plan.config, []config.Group{*change.definition()}) // the first failure says more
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
		defer time.AfterFunc(retirePatience, s.abandon).Stop()
		if change.next != nil {
			err = s.letGo(n.stopping, change.amendment)
		}
	}
	err = errors.Join(err, change.stop())
	n.groups.remove(change.entry)
	if n.cluster != nil && change.next == nil {
		n.cluster.gossip.RemoveGroup(change.name())
	}
	return errors.Join(err, change.close())
}

// reloadOutcome answers a reloadOrder.
type reloadOutcome struct {
	Changes []string `json:"changes"`
	Error   string   `json:"error"`
	// Mistake is set if the error lies in the config file.
	Mistake bool `json:"mistake"`
}

func (m *membership) answerReload(ctx context.Context, o reloadOrder) (reloadOutcome, error) {
	changes, err := m.node.reload(ctx, o)
	if err != nil {
		return reloadOutcome{Error: err.Error(), Mistake: errors.As(err, new(*config.Error))}, nil //nolint:nilerr // it travels in the answer
	}
	return reloadOutcome{Changes: changes}, nil
}

func (m *membership) reload(ctx context.Context, o ReloadOptions) ([]Reloaded, error) {
	members := m.gossip.Members()
	results := make([]Reloaded, len(members))
	ask := func(order reloadOrder) error {
		return each(members, func(peer gossip.Member) error {
			changes, err := m.askToReload(ctx, peer, order)
			if err != nil {
				return fmt.Errorf("node %s: %w", peer.Name, err)
			}
			results[slices.IndexFunc(members, func(other gossip.Member) bool { return other.Name == peer.Name })] = Reloaded{peer.Name, changes}
			return nil
		})
	}
	if err := ask(reloadOrder{CheckOnly: true, Discard: o.Discard}); err != nil {
		return nil, fmt.Errorf("%w\nno member has changed anything", err)
	}
	if err := ask(reloadOrder{Discard: o.Discard}); err != nil {
		return nil, fmt.Errorf("%w\nthe other members have reloaded", err)
	}
	m.awaitAgreement(ctx)
	return results, nil
}

func (m *membership) askToReload(ctx context.Context, peer gossip.Member, o reloadOrder) ([]string, error) {
	if peer.Name == m.node.name {
		return m.node.reload(ctx, o)
	}
	ctx, cancel := context.WithTimeout(ctx, ReloadTimeout/2)
	defer cancel()
	outcome, err := link.Call[reloadOutcome](ctx, m.client, peer.Link, reloadRoute, o)
	switch {
	case err != nil:
		return nil, fmt.Errorf("%w: try again, or reload the others one by one with --local", err)
	case outcome.Mistake:
		return nil, config.Place{}.Errorf("%s", outcome.Error)
	case outcome.Error != "":
		return nil, errors.New(outcome.Error)
	}
	return outcome.Changes, nil
}
