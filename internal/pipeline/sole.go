package pipeline

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/sqlsync-io/sqlsync/cluster/election"
	"github.com/sqlsync-io/sqlsync/connection"
	"github.com/sqlsync-io/sqlsync/internal/config"
	"github.com/sqlsync-io/sqlsync/internal/datadir"
	"github.com/sqlsync-io/sqlsync/internal/parts"
)

// SoleEpoch is the epoch of a stream that has never been in a cluster.
const SoleEpoch = 1

// NewSoleService makes the Service of a node without a cluster, whose term lasts as long as the process.
func (g *Group) NewSoleService(ctx context.Context) (*Service, error) {
	saved, holding := g.Stream(), g.Store.Holding()
	if saved.Cluster != "" && (!holding.Started || holding.Epoch > saved.Epoch) {
		return nil, fmt.Errorf("group %s: %w", g.name, notLastActive(saved))
	}
	queue, err := g.Store.Take()
	if err != nil {
		return nil, fmt.Errorf("group %s: %w", g.name, err)
	}
	// Targets go on with the claim that they know, and so refuse it if another node has been active since.
	own := datadir.Stream{ID: cmp.Or(saved.ID, datadir.NewStreamID()), Source: saved.Source, Epoch: max(saved.Epoch, SoleEpoch), Holder: saved.Holder}
	return newService(ctx, g, &term{lease: freehold{}, queue: queue, stream: own})
}

// Run runs a sole Service as far as the group's mode says, or until drain ends. Ending ctx abandons
// the batches in hand.
func (s *Service) Run(ctx, drain context.Context) error {
	p := s.pipeline()
	if p.Mode == config.CopyOnly {
		return p.copy(drain)
	}
	s.Start(ctx)
	if p.Mode == config.Follow {
		<-drain.Done()
		return s.Stop()
	}
	unfinished := p.catchUp(drain)
	stopErr := s.Stop()
	return errors.Join(cmp.Or(p.failures(), unfinished), stopErr)
}

func notLastActive(saved datadir.Stream) error {
	return fmt.Errorf("the data directory is that of a member of cluster %s, and not of the one that was last active: "+
		`put the "cluster:" section back; to end the cluster, stop the other members first, and this one once it is active`, saved.Cluster)
}

// leaveCluster keeps a former member off source and targets until the lease shows that nobody has
// succeeded it, or is about to. Then it removes the lease.
func (p *pipeline) leaveCluster(ctx context.Context) error {
	saved := p.Stream()
	if p.clustered() || saved.Cluster == "" {
		return nil
	}
	leases, err := parts.NewArbiter(*p.Definition(), saved.Cluster)
	if err != nil {
		return err
	}
	defer func() { _ = leases.Close() }() // its writes have been answered
	err = p.retry(ctx, p.probe, p.Log, "cannot leave the cluster yet, and will retry", func() error {
		lease, remaining, err := leases.Read(ctx)
		switch {
		case err != nil || lease.Stream != saved.ID:
			return err
		case lease.Epoch > saved.Epoch:
			return connection.Fatal(notLastActive(saved))
		case remaining > -election.TTL:
			if err := connection.Sleep(ctx, remaining+election.TTL); err != nil {
				return err
			}
		}
		// Withdrawing fails if a member has taken the lease meanwhile. It leaves the lease's record.
		if err := leases.Withdraw(ctx, lease); err != nil {
			return err
		}
		return leases.Remove(ctx)
	})
	if err != nil {
		return err
	}
	p.Log.Info("the group has left its cluster: delete the other members' data directories", "cluster", saved.Cluster)
	return p.SetStream(p.stream)
}
