package client

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/sqlsync-io/sqlsync/client/wire"
	"github.com/sqlsync-io/sqlsync/connection"
)

// session is one stretch in which the connection is alive. Its context ends with it.
type session struct {
	member
	ctx context.Context
}

// run connects again and again, until the Client is closed or the connection is dead.
func (c *Client) run() {
	c.mu.Lock()
	c.runner = currentGoroutine()
	c.mu.Unlock()
	death := c.reconnect()
	c.mu.Lock()
	defer c.mu.Unlock()
	for s := range c.open {
		s.end(death) // without one, the Client has ended them
	}
	c.running, c.death = false, death
	c.changed.Raise()
}

func (c *Client) reconnect() error {
	chooser := shunning{ServerChooser: c.config.Chooser}
	for failures := 1; ; failures++ {
		to, err := c.dial(chooser)
		if err == nil {
			err = c.serve(to)
			failures, chooser.failed = 1, to.address
		}
		if c.life.Err() != nil {
			return nil
		}
		if failures == c.config.GiveUpAfter {
			err = connection.Fatal(err)
		}
		was := c.connection.State()
		if err = c.connection.Failed(err); was != c.connection.State() {
			c.except(err)
		}
		if connection.IsFatal(err) {
			return err
		}
		if err := c.store.Sync(); err != nil {
			c.except(err)
		}
		if connection.Sleep(c.life, c.config.Delay.Delay(failures)) != nil {
			return nil
		}
	}
}

// dial returns a member through which the group answers: the active one, if that can be reached.
func (c *Client) dial(chooser connection.ServerChooser) (member, error) {
	var active string
	greet := func(address string, credentials connection.Credentials) (member, error) {
		u, err := c.config.parse(address)
		if err != nil {
			return member{}, connection.Rejected(err)
		}
		u.Path += "/"
		to := member{address: address, url: u, token: credentials.Password}
		active, err = c.greet(to)
		return to, err
	}
	to, err := connection.Dial(c.life, chooser, c.config.Authenticator, greet)
	if err != nil || active == to.address || !slices.Contains(chooser.Candidates(), active) {
		return to, err
	}
	if direct, err := connection.Dial(c.life, connection.NewRotation(active), c.config.Authenticator, greet); err == nil {
		chooser.Reached(direct.address)
		return direct, nil
	}
	return to, nil
}

// greet asks whether the group runs, and returns the URL of its active node.
func (c *Client) greet(to member) (active string, err error) {
	answer, header, err := call[wire.Session](c.life, c, to, request{method: http.MethodGet, path: "session", query: url.Values{"publisher": {c.publisher}}})
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	switch {
	case untrusted || isAny(err, ErrUnauthorized, ErrForbidden, ErrNoGroup, wire.BadRequest):
		return "", connection.Rejected(err)
	case errors.Is(err, wire.Unavailable):
		c.config.learn(to.url, header)
		return "", err
	case err != nil:
		return "", err
	case answer.Version != wire.Version:
		return "", connection.Rejected(fmt.Errorf("%s speaks version %d, and this client version %d: use the client of the node's release", to.address, answer.Version, wire.Version))
	case answer.Received > c.sent:
		return "", connection.Fatal(ErrStoreBehind)
	}
	c.config.learn(to.url, header)
	return header.Get(wire.ActiveHeader), nil
}

// serve is a session, and returns why it has ended.
func (c *Client) serve(to member) error {
	ctx, cancel := context.WithCancel(c.life)
	defer cancel()
	s := &session{member: to, ctx: ctx}

	c.update(func() { c.held = true })
	c.connection.Connected()
	var backlog uint64
	c.update(func() { c.held, c.session, backlog = false, s, c.store.Last() })
	defer c.update(func() { c.session = nil })
	for _, subscription := range c.config.Subscriptions.Reenter() {
		subscription.offer(s)
	}

	idle := time.NewTimer(wire.Heartbeat)
	defer idle.Stop()
	for refusals := 0; ; {
		writes := c.pending()
		if len(writes) == 0 || writes[0].Sequence > backlog {
			c.connection.CaughtUp()
			writes = c.pending()
		}
		if len(writes) == 0 {
			idle.Reset(wire.Heartbeat)
			select {
			case <-c.wake:
			case <-idle.C:
				if _, err := c.greet(to); err != nil {
					return err
				}
			case <-ctx.Done():
				return ctx.Err()
			}
			continue
		}
		err := c.deliver(s, writes)
		if err == nil {
			refusals = 0
			continue
		}
		if !isAny(err, wire.NotPersisted, wire.TooMany) {
			return err
		}
		if refusals++; refusals == 1 {
			c.except(err)
		}
		if err := connection.Sleep(ctx, c.config.Delay.Delay(1)); err != nil {
			return err
		}
	}
}

func (c *Client) update(edit func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	edit()
	c.changed.Raise()
}

// current returns the session, or nil.
func (c *Client) current() *session {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.session
}
