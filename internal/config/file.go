package config

import (
	"bytes"
	"io"
	"os"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"github.com/dustin/go-humanize"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/sqlsync-io/sqlsync/crypto"
	"github.com/sqlsync-io/sqlsync/listener"
)

// File says where a configuration comes from.
type File struct {
	Path string
	// Text, unless nil, stands for the file's content.
	Text []byte
	// KeyFile, if set, holds the key, whatever the environment and cluster.key say.
	KeyFile string
	// Factories holds listener types that go before the registered ones.
	Factories map[string]listener.Factory
}

// reading is what the sections of one configuration share.
type reading struct {
	dir       string
	keys      *crypto.Keyring
	factories map[string]listener.Factory
	clustered bool
}

// Load reads a config file, with the key from the environment.
func Load(path string) (*Config, error) { return File{Path: path}.Load() }

// Load reads the file and the key. Its errors are of type *Error.
func (f File) Load() (*Config, error) {
	text, err := f.read()
	if err != nil {
		return nil, err
	}
	root, err := parse(f.Path, text)
	if err != nil {
		return nil, err
	}
	var file struct{ Node, Cluster, Groups *value }
	if err := root.decode(&file); err != nil {
		return nil, err
	}
	r := reading{factories: f.Factories, clustered: file.Cluster != nil}
	if r.dir, err = filepath.Abs(filepath.Dir(f.Path)); err != nil {
		return nil, root.Wrap(err)
	}
	if r.keys, err = crypto.LoadKeyring(f.KeyFile); err != nil {
		return nil, Place{}.Wrap(err)
	}
	cfg := &Config{Keys: r.keys, File: f}
	if cfg.Node, err = r.node(file.Node); err != nil {
		return nil, err
	}
	if cfg.Cluster, err = readCluster(file.Cluster, r.keys, f.KeyFile != ""); err != nil {
		return nil, err
	}
	if r.clustered && !cfg.Node.HostData && file.Groups == nil {
		return cfg, nil // it learns of the groups from the other members
	}
	cfg.Groups, err = readNamed(root, "groups", r.group)
	if err == nil && !r.clustered {
		err = cfg.checkAlone(root)
	}
	return cfg, err
}

func (f File) read() (string, error) {
	var raw io.Reader = bytes.NewReader(f.Text)
	if f.Text == nil {
		file, err := os.Open(f.Path)
		if err != nil {
			return "", Place{}.Errorf("cannot read the config file: %w", err)
		}
		defer func() { _ = file.Close() }() // only read
		raw = file
	}
	content, err := io.ReadAll(io.LimitReader(transform.NewReader(raw, unicode.BOMOverride(transform.Nop)), maxFileBytes+1))
	switch whole := (Place{File: f.Path}); {
	case err != nil:
		return "", Place{}.Errorf("cannot read the config file: %w", err)
	case len(content) > maxFileBytes:
		return "", whole.Errorf("a config file may hold at most %s", humanize.IBytes(maxFileBytes))
	case !utf8.Valid(content) || strings.ContainsRune(string(content), 0):
		return "", whole.Errorf("the file is not UTF-8 text: save it as UTF-8")
	}
	// The parser counts some Windows line ends twice.
	return strings.ReplaceAll(string(content), "\r\n", "\n"), nil
}

// readNamed reads a map from names to definitions, which must have at least one.
func readNamed[T any](parent *value, key string, read func(*value) (T, error)) ([]T, error) {
	v := parent.child(key)
	if v == nil || v.kind != scalar && len(v.children) == 0 {
		return nil, parent.placeOf(key).Errorf("%s has no %s: define at least one under %q", parent.label(), key, key+":")
	}
	if err := v.expect(mapping); err != nil {
		return nil, err
	}
	all := make([]T, len(v.children))
	folded := map[string]bool{}
	for i, entry := range v.children {
		err := CheckName(entry.key)
		if err != nil {
			return nil, entry.Errorf("bad name%s in %s: %w", quoteWord(entry.key), key, err)
		}
		// Some file systems would give two such names one folder.
		if folded[strings.ToLower(entry.key)] {
			return nil, entry.Errorf("%q differs from another name in %s only by letter case: rename one", entry.key, key)
		}
		folded[strings.ToLower(entry.key)] = true
		if all[i], err = read(entry); err != nil {
			return nil, err
		}
	}
	return all, nil
}
