package connection

import (
	"context"
	"errors"
	"slices"
	"sync"
)

// ServerChooser says which addresses to try. It must be safe for concurrent use.
type ServerChooser interface {
	// Candidates returns addresses in the order in which to try them.
	Candidates() []string
	// Reached reports the address that answered.
	Reached(address string)
}

// Rotation is the default ServerChooser: it starts at the address that last answered, and goes
// round from there.
type Rotation struct {
	mu        sync.Mutex
	addresses []string
}

// NewRotation returns a Rotation that starts at the first address.
func NewRotation(addresses ...string) *Rotation {
	return &Rotation{addresses: slices.Clone(addresses)}
}

// Candidates implements ServerChooser.
func (r *Rotation) Candidates() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.addresses)
}

// Reached implements ServerChooser.
func (r *Rotation) Reached(address string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if i := slices.Index(r.addresses, address); i > 0 {
		r.addresses = slices.Concat(r.addresses[i:], r.addresses[:i])
	}
}

// maxLearned bounds the addresses that servers can make a Rotation try.
const maxLearned = 64

// Learn adds the addresses that are new at the end, until there are 64 in all.
func (r *Rotation) Learn(addresses ...string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, address := range addresses {
		if len(r.addresses) < maxLearned && !slices.Contains(r.addresses, address) {
			r.addresses = append(r.addresses, address)
		}
	}
}

// Authenticator says which credentials to present to an address. It is asked at every connect.
type Authenticator interface {
	Authenticate(ctx context.Context, address string) (Credentials, error)
}

// Credentials is a user and password, and is the default Authenticator: it presents itself.
type Credentials struct{ User, Password string }

// Authenticate implements Authenticator.
func (c Credentials) Authenticate(context.Context, string) (Credentials, error) { return c, nil }

// String leaves out the password.
func (c Credentials) String() string { return c.User }

// Dial tries the chooser's addresses in turn, and returns the first connection that opens.
func Dial[C any](ctx context.Context, chooser ServerChooser, auth Authenticator,
	open func(address string, credentials Credentials) (C, error),
) (conn C, err error) {
	var failures []error
	for _, address := range chooser.Candidates() {
		var credentials Credentials
		if credentials, err = auth.Authenticate(ctx, address); err == nil {
			conn, err = open(address, credentials)
		}
		if err == nil {
			chooser.Reached(address)
			return conn, nil
		}
		failures = append(failures, err)
	}
	if len(failures) == 0 {
		return conn, errors.New("the server chooser has no address to try")
	}
	return conn, errors.Join(failures...)
}
