package node

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/sqlsync-io/sqlsync/cluster/election"
	"github.com/sqlsync-io/sqlsync/connection"
)

// soleEpoch is the epoch of a stream that has never been in a cluster.
const soleEpoch = 1

// soleGroup is a group on a node without a cluster: one term, which lasts as long as the process.
type soleGroup struct {
	*group
	service *service
}

func newSoleGroup(ctx context.Context, g *group) (localGroup, error) {
	saved, holding := g.bound(), g.store.Holding()
	if saved.Cluster != "" && (!holding.Started || holding.Epoch > saved.Epoch) {
		return nil, fmt.Errorf("group %s: %w", g.Name, notLastActive(saved))
	}
	queue, err := g.store.Take()
	if err != nil {
		return nil, fmt.Errorf("group %s: %w", g.Name, err)
	}
	// Targets go on with the claim that they know, and so refuse it if another node has been active since.
	own := stream{ID: cmp.Or(saved.ID, newStreamID()), Source: saved.Source, Epoch: max(saved.Epoch, soleEpoch), Holder: saved.Holder}
	s, err := newService(ctx, g, &term{lease: freehold{}, queue: queue, stream: own})
	if err != nil {
		return nil, err
	}
	return &soleGroup{g, s}, nil
}

func notLastActive(saved stream) error {
	return fmt.Errorf("the data directory is that of a member of cluster %s, and not of the one that was last active: "+
		`put the "cluster:" section back; to end the cluster, stop the other members first, and this one once it is active`, saved.Cluster)
}

func (g *soleGroup) run(ctx, drain context.Context) error {
	if g.mode == CopyOnly {
		return g.service.pipeline().copy(drain)
	}
	g.service.start(ctx)
	if g.mode == Follow {
		<-drain.Done()
		return g.service.stop()
	}
	p := g.service.pipeline()
	unfinished := p.catchUp(drain)
	stopErr := g.service.stop()
	return errors.Join(cmp.Or(p.failures(), unfinished), stopErr)
}

func (g *soleGroup) running() *service { return g.service }

func (g *soleGroup) amend(ctx context.Context, m *amendment) error { return g.service.amend(ctx, m) }

func (g *soleGroup) spent() error { return g.service.exhausted() }

func (g *soleGroup) ready() bool { return g.service.pipeline().capturing() }

func (g *soleGroup) report() report {
	return report{Node: g.node, Runs: true, Leased: true, Group: g.service.pipeline().status()}
}

func (g *soleGroup) execute(ctx context.Context, c Command) (json.RawMessage, error) {
	if c.Verb == Handover {
		return nil, fmt.Errorf(`group %s has no standby, because this node has no cluster: add a "cluster:" section, and start a second node`, g.Name)
	}
	return g.service.execute(ctx, c)
}

func (g *soleGroup) close() error { return errors.Join(g.service.stop(), g.closeFolder()) }

// leaveCluster keeps a former member off source and targets until the lease shows that nobody has
// succeeded it, or is about to. Then it removes the lease.
func (p *pipeline) leaveCluster(ctx context.Context) error {
	saved := p.bound()
	if p.clustered() || saved.Cluster == "" {
		return nil
	}
	leases, err := newArbiter(*p.definition(), saved.Cluster)
	if err != nil {
		return err
	}
	defer func() { _ = leases.Close() }() // its writes have been answered
	err = p.retry(ctx, p.probe, p.log, "cannot leave the cluster yet, and will retry", func() error {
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
	p.log.Info("the group has left its cluster: delete the other members' data directories", "cluster", saved.Cluster)
	return p.bind(p.stream)
}
