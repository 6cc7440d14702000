package crypto

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// An encrypted password is the prefix, the version, a dash, and then in base64 the start of the
// key's ID, the nonce, the ciphertext and its tag. All of that may stand in a URL.
const (
	// EncryptedPrefix starts every encrypted password.
	EncryptedPrefix = "enc:"
	passwordVersion = "1"
	passwordHeader  = EncryptedPrefix + passwordVersion + "-"
	keyHintSize     = 4
)

// Why an encrypted password cannot be read.
var (
	ErrNoKey    = errors.New("there is no key to decrypt the password: set $" + KeyVariable + " or pass --key-file")
	ErrWrongKey = errors.New("wrong key")
	ErrDamaged  = errors.New("the encrypted password is cut short or mistyped: copy the whole line that `sqlsync encrypt-password` printed")
)

// Encrypt returns a password as "enc:…", sealed with AES-256-GCM under the key in use.
func (r *Keyring) Encrypt(password string) string {
	key := r.keys[0]
	sealed := key.passwordCipher().Seal(key.hint(), nil, []byte(password), []byte(passwordHeader))
	return passwordHeader + base64.RawURLEncoding.EncodeToString(sealed)
}

// Decrypt reads what Encrypt returned, with any key of the ring. Text that does not start with
// "enc:" is returned as it is. A nil Keyring has no keys. Errors never quote the text.
func (r *Keyring) Decrypt(text string) (string, error) {
	rest, encrypted := strings.CutPrefix(text, EncryptedPrefix)
	if !encrypted {
		return text, nil
	}
	version, encoded, _ := strings.Cut(strings.TrimSpace(rest), "-")
	sealed, err := base64.RawURLEncoding.Strict().DecodeString(encoded)
	switch {
	case err != nil || len(sealed) < keyHintSize:
		return "", ErrDamaged
	case version != passwordVersion:
		return "", errors.New("the encrypted password has a format that this sqlsync does not read: make it again with `sqlsync encrypt-password`")
	case r == nil:
		return "", ErrNoKey
	}
	hint, sealed := sealed[:keyHintSize], sealed[keyHintSize:]
	i := slices.IndexFunc(r.keys, func(k Key) bool { return bytes.Equal(k.hint(), hint) })
	if i < 0 {
		return "", fmt.Errorf("%w: the password was encrypted with key %x, but key %x is in use: give the right one in $%s or --key-file, or encrypt the password again",
			ErrWrongKey, hint, r.keys[0].hint(), KeyVariable)
	}
	password, err := r.keys[i].passwordCipher().Open(nil, nil, sealed, []byte(passwordHeader))
	if err != nil {
		return "", ErrDamaged
	}
	return string(password), nil
}

func (k Key) hint() []byte { return k.derive("id")[:keyHintSize] }

func (k Key) passwordCipher() cipher.AEAD {
	return must(cipher.NewGCMWithRandomNonce(must(aes.NewCipher(k.derive("password")))))
}
