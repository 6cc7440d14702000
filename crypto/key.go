// Package crypto holds sqlsync's keys, and derives from them what protects passwords, the queue,
// gossip, and the connections between members.
package crypto

import (
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"hash/crc32"
	"strings"
)

// The text of a key is the prefix, the version, a dash, and then secret and checksum in base64.
const (
	keyPrefix  = "sqlsync-key"
	keyVersion = "1"
	secretSize = 32

	keygenHint = "copy the whole line that `sqlsync keygen` printed"
)

// ErrKeyFormat reports a key that is not damaged, but was made by another version.
var ErrKeyFormat = errors.New("the key has a format that this sqlsync does not read: run the version that made it, or make another with `sqlsync keygen`")

// Key is a secret that members share. It prints as its ID; only Reveal gives the secret away.
// The zero Key is not usable.
type Key struct {
	// No reflection can look into a function, so not even an unexported field of this type leaks.
	secret func() []byte
}

func keyOf(secret []byte) Key { return Key{func() []byte { return secret }} }

// GenerateKey returns a new random key.
func GenerateKey() Key {
	secret := make([]byte, secretSize)
	_, _ = rand.Read(secret) // never fails
	return keyOf(secret)
}

// ParseKey reads what Reveal returned, ignoring space around it. Its errors never quote the text.
func ParseKey(text string) (Key, error) {
	text = strings.TrimSpace(text)
	if text == "" {
		return Key{}, errors.New("the key is empty: make one with `sqlsync keygen`, and give it to every member")
	}
	rest, isKey := strings.CutPrefix(text, keyPrefix)
	if !isKey {
		return Key{}, errors.New("the key does not start with " + keyPrefix + ": " + keygenHint)
	}
	version, encoded, complete := strings.Cut(rest, "-")
	if complete && version != keyVersion {
		return Key{}, ErrKeyFormat
	}
	data, err := base64.RawURLEncoding.Strict().DecodeString(encoded)
	if err != nil || len(data) != secretSize+crc32.Size || binary.BigEndian.Uint32(data[secretSize:]) != crc32.ChecksumIEEE(data[:secretSize]) {
		return Key{}, errors.New("the key is cut short or mistyped: " + keygenHint)
	}
	return keyOf(data[:secretSize:secretSize]), nil
}

// Reveal returns the key as text, secret included.
func (k Key) Reveal() string {
	data := binary.BigEndian.AppendUint32(k.secret(), crc32.ChecksumIEEE(k.secret()))
	return keyPrefix + keyVersion + "-" + base64.RawURLEncoding.EncodeToString(data)
}

// ID names the key, and tells nothing about its secret.
func (k Key) ID() string { return hex.EncodeToString(k.derive("id")[:8]) }

func (k Key) String() string {
	if k.secret == nil {
		return "no key"
	}
	return "key " + k.ID()
}

// derive returns 32 bytes that serve one purpose alone.
func (k Key) derive(purpose string) []byte {
	return must(hkdf.Key(sha256.New, k.secret(), nil, "sqlsync 1 "+purpose, 32))
}

// must is for calls that fail only on arguments that are constants here.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
