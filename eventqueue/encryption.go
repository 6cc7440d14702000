package eventqueue

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"slices"
)

const (
	saltSize  = 16
	checkSize = 8
	keySize   = 32
)

// keyring is the keys that may decrypt. If encrypt is set, the first also encrypts.
type keyring struct {
	keys    [][]byte
	encrypt bool
}

// box encrypts the contents of one file or segment with AES-256-GCM, under a key of its own. The
// zero box leaves them in clear.
type box struct {
	// label is stored beside the contents: a salt, and a check that tells which key fits.
	label []byte
	aead  cipher.AEAD
}

func makeBox(key, salt []byte) (box, error) {
	derived, err := hkdf.Key(sha256.New, key, salt, "sqlsync queue", keySize+checkSize)
	if err != nil {
		return box{}, err
	}
	block, err := aes.NewCipher(derived[:keySize])
	if err != nil {
		return box{}, err
	}
	aead, err := cipher.NewGCMWithRandomNonce(block)
	return box{slices.Concat(salt, derived[keySize:]), aead}, err
}

// newBox returns the box for something that is about to be written.
func (k keyring) newBox() (box, error) {
	if !k.encrypt {
		return box{}, nil
	}
	salt := make([]byte, saltSize)
	_, _ = rand.Read(salt) // never fails
	return makeBox(k.keys[0], salt)
}

// box returns the box that has the label. The error is a *KeyError.
func (k keyring) box(label []byte, path string) (box, error) {
	if len(label) == 0 {
		return box{}, nil
	}
	for _, key := range k.keys {
		if b, err := makeBox(key, label[:min(saltSize, len(label))]); err == nil && bytes.Equal(b.label, label) {
			return b, nil
		}
	}
	return box{}, &KeyError{File: path, HasKey: len(k.keys) > 0}
}

// wouldChoose reports whether newBox uses the key of that label, or likewise none.
func (k keyring) wouldChoose(label []byte) bool {
	if !k.encrypt || len(label) == 0 {
		return !k.encrypt && len(label) == 0
	}
	_, err := keyring{keys: k.keys[:1]}.box(label, "")
	return err == nil
}

// seal ties data to its name, so that it cannot pass for another value.
func (b box) seal(data, name []byte) []byte {
	if b.aead == nil {
		return data
	}
	return b.aead.Seal(nil, nil, data, name)
}

// open appends what was sealed to a slice.
func (b box) open(to, sealed, name []byte) ([]byte, error) {
	if b.aead == nil {
		return append(to, sealed...), nil
	}
	data, err := b.aead.Open(to, nil, sealed, name)
	if err != nil {
		return to, errors.New("an encrypted value is not what was written")
	}
	return data, nil
}

// Encrypted reports whether the queue is encrypted on disk.
func (q *Queue) Encrypted() bool { return q.options.Encrypt }
