package pipeline

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/sqlsync-io/sqlsync/internal/control"
	"github.com/sqlsync-io/sqlsync/internal/flow"
)

// Execute carries out a command, and returns its result as JSON, if it has one.
func (s *Service) Execute(ctx context.Context, c control.Command) (json.RawMessage, error) {
	ctx, cancel := flow.Until(ctx, s.stopping)
	defer cancel()
	if change := listenerChanges[c.Verb]; change != nil {
		return nil, s.changeListener(ctx, c, change)
	}
	if err := s.admit(c); err != nil {
		return nil, err
	}
	switch p := s.pipeline(); c.Verb {
	case control.Wait:
		return nil, s.wait(ctx)
	case control.ListDeadLetters:
		return json.Marshal(p.listDeadLetters(c))
	case control.ShowDeadLetter:
		return encoded(p.showDeadLetter(ctx, c))
	case control.ReplayDeadLetter:
		return encoded(p.replayDeadLetter(ctx, c))
	case control.DiscardDeadLetters:
		return encoded(p.discardDeadLetters(ctx, c))
	default:
		return nil, fmt.Errorf("node %s does not know the command %q: run the same version of sqlsync on all members", p.Node, c.Verb)
	}
}

func encoded[Result any](result Result, err error) (json.RawMessage, error) {
	if err != nil {
		return nil, err
	}
	return json.Marshal(result)
}

// admit returns nil if the service runs, and has the command's listener, if that names one.
func (s *Service) admit(c control.Command) error {
	switch p := s.pipeline(); {
	case s.Stopping():
		return control.ErrStopping
	case c.Listener != "" && !p.defines(c.Listener) && !slices.Contains(p.orphans(), c.Listener):
		return fmt.Errorf("group %s has no listener %q: sqlsync status lists them", p.name, c.Listener)
	}
	return nil
}

// listenerChange is a command that must not run beside a reload, or beside another such command.
type listenerChange func(*Service, context.Context, control.Command) error

var listenerChanges = map[control.Verb]listenerChange{
	control.StartListener:  (*Service).startListener,
	control.StopListener:   (*Service).stopListener,
	control.RemoveListener: (*Service).removeListener,
	control.ResyncListener: (*Service).resyncListener,
	control.RewindListener: (*Service).rewindListener,
}

func (s *Service) changeListener(ctx context.Context, c control.Command, change listenerChange) error {
	release, err := s.exclude(ctx)
	if err != nil {
		return err
	}
	defer release()
	if err := s.admit(c); err != nil {
		return err
	}
	if p := s.pipeline(); c.Verb != control.RemoveListener && p.attachment(c.Listener) == nil {
		return fmt.Errorf("listener %s/%s is not in the configuration of node %s: add it again, and run sqlsync reload", p.name, c.Listener, p.Node)
	}
	return change(s, ctx, c)
}
