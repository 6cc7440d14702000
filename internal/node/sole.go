package node

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/sqlsync-io/sqlsync/internal/control"
	"github.com/sqlsync-io/sqlsync/internal/pipeline"
)

// soleGroup is a group on a node without a cluster: one term, which lasts as long as the process.
type soleGroup struct {
	*pipeline.Group
	service *pipeline.Service
}

func newSoleGroup(ctx context.Context, g *pipeline.Group) (localGroup, error) {
	s, err := g.NewSoleService(ctx)
	return &soleGroup{g, s}, err
}

func (g *soleGroup) run(ctx, drain context.Context) error { return g.service.Run(ctx, drain) }

func (g *soleGroup) running() *pipeline.Service { return g.service }

func (g *soleGroup) amend(ctx context.Context, m *pipeline.Amendment) error {
	return g.service.Amend(ctx, m)
}

func (g *soleGroup) spent() error { return g.service.Exhausted() }

func (g *soleGroup) ready() bool { return g.service.Capturing() }

func (g *soleGroup) report() report {
	return report{Node: g.Node, Runs: true, Leased: true, Group: g.service.Status()}
}

func (g *soleGroup) execute(ctx context.Context, c control.Command) (json.RawMessage, error) {
	if c.Verb == control.Handover {
		return nil, fmt.Errorf(`group %s has no standby, because this node has no cluster: add a "cluster:" section, and start a second node`, g.Name())
	}
	return g.service.Execute(ctx, c)
}

func (g *soleGroup) Close() error { return errors.Join(g.service.Stop(), g.Group.Close()) }
