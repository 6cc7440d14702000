package node

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/sqlsync-io/sqlsync/connection"
	"github.com/sqlsync-io/sqlsync/internal/config"
	"github.com/sqlsync-io/sqlsync/internal/control"
	"github.com/sqlsync-io/sqlsync/internal/flow"
)

// Wait returns once all that was committed before the call is acknowledged by every started
// listener. If ctx ends first, or that can no longer happen, the error says who is behind and why.
func (n *Node) Wait(ctx context.Context) error {
	if n.cluster != nil {
		ctx, cancel := flow.Until(ctx, n.left)
		defer cancel()
		err := n.cluster.wait(ctx)
		if err != nil && n.left.Err() != nil {
			return control.ErrStopping
		}
		return err
	}
	return flow.Each(n.config.Load().Groups, func(definition config.Group) error {
		for {
			err := notRunning(definition.Name)
			if g := n.groups.find(definition.Name); g != nil {
				if _, err = g.execute(ctx, control.Command{Verb: control.Wait}); !errors.Is(err, control.ErrStopping) {
					return err
				}
			}
			// A reload is opening the group again, or taking it out.
			switch {
			case n.stopping.Err() != nil:
				return control.ErrStopping
			case n.config.Load().Groups.Named(definition.Name) == nil:
				return nil
			case connection.Sleep(ctx, seekEvery) != nil:
				return err
			}
		}
	})
}

// Execute has a group's active node carry out a command, and returns its result, if it has one.
func (n *Node) Execute(ctx context.Context, c control.Command) (json.RawMessage, error) {
	if n.cluster != nil {
		return n.cluster.execute(ctx, c)
	}
	if g := n.groups.find(c.Group); g != nil {
		return g.execute(ctx, c)
	}
	return nil, control.UnknownGroup(c.Group)
}

// knownGroups lists the groups that any member defines.
func (n *Node) knownGroups() config.Groups {
	if n.cluster != nil {
		return n.cluster.groups()
	}
	return n.config.Load().Groups
}
