package crypto

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"slices"
)

// ErrUnknownKey reports a peer that uses none of a keyring's keys.
var ErrUnknownKey = errors.New("the peer uses a key that this node does not have")

// Keyring is the key in use, and others that are accepted. A key is replaced in three rounds
// over all members: accept the new one, use it, and drop the old one.
type Keyring struct{ keys []Key }

// NewKeyring returns a keyring, which never changes.
func NewKeyring(inUse Key, others ...Key) *Keyring {
	return &Keyring{append([]Key{inUse}, others...)}
}

// With returns a keyring that also accepts the keys of another.
func (r *Keyring) With(other *Keyring) *Keyring { return &Keyring{slices.Concat(r.keys, other.keys)} }

// Equal reports whether two keyrings, which may be nil, hold the same keys in the same order.
func (r *Keyring) Equal(other *Keyring) bool { return slices.Equal(r.IDs(), other.IDs()) }

// ID names the key in use.
func (r *Keyring) ID() string { return r.keys[0].ID() }

// IDs names all keys, in the order of GossipKeys and QueueKeys. A nil Keyring has none.
func (r *Keyring) IDs() (ids []string) {
	if r != nil {
		for _, key := range r.keys {
			ids = append(ids, key.ID())
		}
	}
	return ids
}

// Accepts reports whether the key with that ID is on the ring.
func (r *Keyring) Accepts(id string) bool {
	return slices.ContainsFunc(r.keys, func(k Key) bool { return k.ID() == id })
}

// GossipKeys returns an AES-256 key for each key, with the one in use first. They are secret.
func (r *Keyring) GossipKeys() [][]byte { return r.derive("gossip") }

// QueueKeys is like GossipKeys, for queues on disk. A nil Keyring has none.
func (r *Keyring) QueueKeys() [][]byte {
	if r == nil {
		return nil
	}
	return r.derive("queue")
}

// MaskSecret returns the 32 bytes, from the key in use, that key the hashes of masked columns.
func (r *Keyring) MaskSecret() []byte { return r.keys[0].derive("mask") }

func (r *Keyring) derive(purpose string) [][]byte {
	keys := make([][]byte, len(r.keys))
	for i, key := range r.keys {
		keys[i] = key.derive(purpose)
	}
	return keys
}

// TLS returns the settings for either end of a TLS 1.3 connection. Each end proves that it has
// its key in use, which must be on the other's ring. Clocks and host names play no part.
func (r *Keyring) TLS() *tls.Config {
	accepted := make([]ed25519.PublicKey, len(r.keys))
	for i, key := range r.keys {
		accepted[i] = key.identity().Public().(ed25519.PublicKey)
	}
	own, blank := r.keys[0].identity(), &x509.Certificate{}
	certificate := must(x509.CreateCertificate(rand.Reader, blank, blank, own.Public(), own))
	return &tls.Config{
		MinVersion:             tls.VersionTLS13,
		Certificates:           []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: own}},
		ClientAuth:             tls.RequireAnyClientCert,
		SessionTicketsDisabled: true,
		// The certificate only carries a public key, which is pinned in place of a chain of trust.
		InsecureSkipVerify: true,
		VerifyConnection: func(state tls.ConnectionState) error {
			for _, key := range accepted {
				if len(state.PeerCertificates) > 0 && key.Equal(state.PeerCertificates[0].PublicKey) {
					return nil
				}
			}
			return ErrUnknownKey
		},
	}
}

func (k Key) identity() ed25519.PrivateKey { return ed25519.NewKeyFromSeed(k.derive("tls")) }
