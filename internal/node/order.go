package node

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/sqlsync-io/sqlsync/cluster"
	"github.com/sqlsync-io/sqlsync/cluster/link"
	"github.com/sqlsync-io/sqlsync/connection"
	"github.com/sqlsync-io/sqlsync/internal/config"
	"github.com/sqlsync-io/sqlsync/internal/control"
	"github.com/sqlsync-io/sqlsync/internal/flow"
)

const (
	orderRoute = "/group/order"
	// seekEvery spaces the surveys while no member is active.
	seekEvery = 100 * time.Millisecond
	// answerGrace is how long after its time is up a member has to say what it was waiting for.
	answerGrace = time.Second
)

var errNoGroups = errors.New("no member that hosts a group is up: start one, or check cluster.peers")

// order is a command on its way to a group's active node.
type order struct {
	control.Command
	// Timeout is zero if there is none.
	Timeout time.Duration `json:"timeout"`
}

// outcome answers an order.
type outcome struct {
	Result json.RawMessage `json:"result,omitempty"`
	// Elsewhere is set if the member does not run the group, so that another must be asked.
	Elsewhere bool `json:"elsewhere"`
}

func (m *membership) answerOrder(ctx context.Context, o order) (outcome, error) {
	h := m.node.groups.find(o.Group)
	if h == nil {
		return outcome{Elsewhere: true}, nil
	}
	if o.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, o.Timeout)
		defer cancel()
	}
	result, err := h.execute(ctx, o.Command)
	if errors.Is(err, cluster.ErrNotActive) {
		return outcome{Elsewhere: true}, nil
	}
	return outcome{Result: result}, err
}

func (m *membership) wait(ctx context.Context) error {
	// A node that has just joined, and defines no groups, has yet to hear of them.
	for len(m.groups()) == 0 {
		if connection.Sleep(ctx, seekEvery) != nil {
			return errNoGroups
		}
	}
	return flow.Each(m.groups(), func(g config.Group) error {
		_, err := m.route(ctx, g, control.Command{Verb: control.Wait, Group: g.Name})
		return err
	})
}

func (m *membership) execute(ctx context.Context, c control.Command) (json.RawMessage, error) {
	g := m.groups().Named(c.Group)
	if g == nil {
		return nil, control.UnknownGroup(c.Group)
	}
	return m.route(ctx, *g, c)
}

// route takes a command to the group's active node, and outlasts a takeover.
func (m *membership) route(ctx context.Context, g config.Group, c control.Command) (json.RawMessage, error) {
	var last survey
	ownGroup := m.node.config.Load().Groups.Named(g.Name) != nil
	for first := true; ; first = false {
		// A survey that the deadline has cut short tells less than the one before.
		if s := m.survey(ctx, g.Name); first || ctx.Err() == nil {
			last = s
		}
		if active, found := last.active(); found && ctx.Err() == nil {
			answer, err := m.send(ctx, active, c)
			_, refused := errors.AsType[*link.RemoteError](err)
			switch {
			case err == nil && !answer.Elsewhere:
				return answer.Result, nil
			case refused:
				return nil, err
			case err != nil && !c.Verb.Repeatable():
				return nil, fmt.Errorf("node %s has not answered, so see sqlsync status for what it did: %w", active.Node, err)
			}
		}
		if c.Verb == control.Wait && m.groups().Named(g.Name) == nil && ownGroup {
			return nil, nil // a reload has taken the group out
		}
		if connection.Sleep(ctx, seekEvery) != nil {
			problems := append([]string{"no active node has answered"}, last.describe(g).Problems...)
			return nil, fmt.Errorf("group %s: %s", g.Name, strings.Join(problems, "\n"))
		}
	}
}

// send gives a member an order. What the member refuses is a *link.RemoteError, also if it is this one.
func (m *membership) send(ctx context.Context, to report, c control.Command) (outcome, error) {
	if to.Node == m.node.name {
		answer, err := m.answerOrder(ctx, order{Command: c})
		if err != nil {
			return answer, &link.RemoteError{Message: err.Error()}
		}
		return answer, nil
	}
	o := order{Command: c}
	if deadline, limited := ctx.Deadline(); limited {
		o.Timeout = max(time.Until(deadline), time.Millisecond)
	}
	calling, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(answerGrace, cancel) })()
	if c.Verb != control.Handover {
		go m.watchActive(calling, c.Group, to.Node, cancel)
	}
	return link.Call[outcome](calling, m.client, to.link, orderRoute, o)
}
