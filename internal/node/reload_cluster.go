package node

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/sqlsync-io/sqlsync/cluster/gossip"
	"github.com/sqlsync-io/sqlsync/cluster/link"
	"github.com/sqlsync-io/sqlsync/internal/config"
	"github.com/sqlsync-io/sqlsync/internal/control"
	"github.com/sqlsync-io/sqlsync/internal/flow"
)

const reloadRoute = "/node/reload"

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

func (m *membership) reload(ctx context.Context, o control.ReloadOptions) ([]control.Reloaded, error) {
	members := m.gossip.Members()
	results := make([]control.Reloaded, len(members))
	ask := func(order reloadOrder) error {
		return flow.Each(members, func(peer gossip.Member) error {
			changes, err := m.askToReload(ctx, peer, order)
			if err != nil {
				return fmt.Errorf("node %s: %w", peer.Name, err)
			}
			results[slices.IndexFunc(members, func(other gossip.Member) bool { return other.Name == peer.Name })] = control.Reloaded{Node: peer.Name, Changes: changes}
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
	ctx, cancel := context.WithTimeout(ctx, control.ReloadTimeout/2)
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
