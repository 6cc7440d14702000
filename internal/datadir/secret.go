package datadir

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/sqlsync-io/sqlsync/crypto"
	"github.com/sqlsync-io/sqlsync/internal/durable"
)

// MaskSecret keys the hashes of masked columns on a node that has no key. It is made on first use.
func (d *Dir) MaskSecret() ([]byte, error) {
	d.makingSecret.Lock()
	defer d.makingSecret.Unlock()
	path := filepath.Join(d.Path, maskFile)
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		text = []byte(crypto.GenerateKey().Reveal() + "\n")
		err = durable.ReplaceFile(path, text)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot keep the key for masks in the data directory: %w", err)
	}
	keys, err := crypto.ParseKeyring(string(text))
	if errors.Is(err, crypto.ErrKeyFormat) {
		return nil, fmt.Errorf("%s has a format that this sqlsync does not read: run a newer sqlsync", path)
	} else if err != nil {
		return nil, fmt.Errorf("%s is damaged: restore it, or delete it, after which hashed columns get other values", path)
	}
	return keys.MaskSecret(), nil
}

// ExistingMaskSecret is MaskSecret that makes none.
func (d *Dir) ExistingMaskSecret() ([]byte, error) {
	path := filepath.Join(d.Path, maskFile)
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("hashed columns need the node's key for masks, and there is no %s: run verify where the node runs, or give its key", path)
	}
	return d.MaskSecret()
}
