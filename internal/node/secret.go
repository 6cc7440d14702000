package node

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/sqlsync-io/sqlsync/crypto"
)

const (
	maskFile    = "mask.key"
	secretBytes = 32
)

// maskSecret keys the hashes of masked columns on a node that has no key. It is made on first use.
func (d *dataDir) maskSecret() ([]byte, error) {
	d.makingSecret.Lock()
	defer d.makingSecret.Unlock()
	path := filepath.Join(d.path, maskFile)
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		text = []byte(crypto.GenerateKey().Reveal() + "\n")
		err = errors.Join(replaceFile(path, text), syncFolder(d.path))
	}
	if err != nil {
		return nil, fmt.Errorf("cannot keep the key for masks in the data directory: %w", err)
	}
	keys, err := crypto.ParseKeyring(string(text))
	if err != nil {
		return nil, fmt.Errorf("%s is damaged: restore it, or delete it, after which hashed columns get other values", path)
	}
	return keys.MaskSecret(), nil
}
