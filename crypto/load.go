package crypto

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode"
)

// KeyVariable is the environment variable that holds the key.
const KeyVariable = "SQLSYNC_KEY"

const maxKeyFileBytes = 4 << 10

// LoadKeyring reads the keys in a file or, if that is "", in $SQLSYNC_KEY. With neither it returns nil.
func LoadKeyring(file string) (*Keyring, error) {
	origin, text := "$"+KeyVariable, os.Getenv(KeyVariable)
	if file != "" {
		var err error
		if text, err = readKeyFile(file); err != nil {
			return nil, fmt.Errorf("cannot read the file named by --key-file: %w", err)
		}
		origin = "--key-file"
	} else if text == "" {
		return nil, nil
	}
	ring, err := ParseKeyring(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", origin, err)
	}
	return ring, nil
}

// ParseKeyring reads the key in use, and any others after it, apart by commas or white space.
func ParseKeyring(text string) (*Keyring, error) {
	words := strings.FieldsFunc(text, func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
	if len(words) == 0 {
		words = []string{""} // which ParseKey explains
	}
	ring := &Keyring{}
	for _, word := range words {
		key, err := ParseKey(word)
		if err != nil {
			return nil, err
		}
		ring.keys = append(ring.keys, key)
	}
	return ring, nil
}

// readKeyFile keeps the path out of its errors, since it may be the key itself.
func readKeyFile(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", errors.Unwrap(err)
	}
	defer func() { _ = file.Close() }() // only read
	content, err := io.ReadAll(io.LimitReader(file, maxKeyFileBytes))
	return strings.TrimPrefix(string(content), "\uFEFF"), errors.Unwrap(err)
}
