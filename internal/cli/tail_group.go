package cli

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/sqlsync-io/sqlsync/client"
	"github.com/sqlsync-io/sqlsync/connection"
	"github.com/sqlsync-io/sqlsync/internal/admin"
	"github.com/sqlsync-io/sqlsync/internal/config"
)

// followGroup subscribes through a member. Only a failure before the first connection ends it.
func (t *tail) followGroup(ctx context.Context, member admin.Client) (err error) {
	from, err := client.ParseFrom(t.from)
	if err != nil {
		return usageError(t.cmd, "--from takes start, now, a time such as 2026-01-02T15:04:05Z, or the id of an event that is not a copied row")
	}
	if config.CheckName(t.group) != nil {
		return usageError(t.cmd, "--group takes the name of a group")
	}
	following, end := context.WithCancelCause(ctx)
	defer end(nil)
	var connected atomic.Bool
	c, err := client.New(client.Config{
		URL: member.URL(), TLS: member.TLS, Insecure: member.TLS == nil, Group: t.group, Authenticator: connection.Credentials{Password: member.Token},
		Exceptions: client.ExceptionFunc(func(err error) {
			if !connected.Load() {
				end(fmt.Errorf("cannot follow group %s at %s: %w", t.group, member.Addr, err))
			} else if following.Err() == nil {
				t.log.Warn("the group cannot be followed; trying again", "error", err)
			}
		}),
	})
	if err != nil {
		return err
	}
	defer c.Close()
	end(t.subscribe(following, c, &connected, client.Subscribe{
		From: from, Tables: config.SplitTables(t.tables), Where: t.where,
		Handler: func(_ context.Context, m *client.Message) error {
			if err := t.write(following, m.JSON); err != nil {
				end(err)
			}
			return nil
		},
	}))
	if cause := context.Cause(following); ctx.Err() == nil && !errors.Is(cause, errEnough) {
		return cause
	}
	return nil
}

func (t *tail) subscribe(ctx context.Context, c *client.Client, connected *atomic.Bool, options client.Subscribe) error {
	if err := c.Connect(ctx); err != nil {
		return err
	}
	connected.Store(true)
	subscription, err := c.Subscribe(ctx, options)
	if err != nil {
		return err
	}
	t.log.Info("waiting for changes; Ctrl-C ends this")
	select {
	case <-subscription.Done():
		return subscription.Err()
	case <-ctx.Done():
		return ctx.Err()
	}
}
