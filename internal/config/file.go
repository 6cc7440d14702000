package config

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/dustin/go-humanize"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/sqlsync-io/sqlsync/crypto"
	"github.com/sqlsync-io/sqlsync/internal/finding"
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

type fileSection struct {
	Node    *value `doc:"What concerns the process as a whole." shape:"node"`
	Cluster *value `doc:"How the node meets the other members. Leave it out for a single node." shape:"cluster"`
	Groups  *value `doc:"By name: a source, its queue, and the listeners attached to its tables." shape:"groups"`
}

// Load reads the file and the key. It joins all the mistakes that it finds, each an *Error, in the
// order of their lines.
func (f File) Load() (*Config, error) {
	cfg, err := f.LoadParts()
	if err != nil {
		return nil, err
	}
	return cfg, nil
}

// LoadParts is Load that returns, beside the mistakes, the groups and listeners that can still be
// looked into. The configuration is nil if nothing can.
func (f File) LoadParts() (*Config, error) {
	text, err := f.read()
	if err != nil {
		return nil, err
	}
	root, unset := parse(f.Path, text)
	if root == nil {
		return nil, unset
	}
	cfg, err := f.interpret(root)
	if unset != nil {
		cfg = nil
	}
	return cfg, byLine(unset, err)
}

func (f File) interpret(root *value) (_ *Config, err error) {
	var file fileSection
	badKeys := root.decode(&file)
	r := reading{factories: f.Factories, clustered: file.Cluster != nil}
	if r.dir, err = filepath.Abs(filepath.Dir(f.Path)); err != nil {
		return nil, root.Wrap(err)
	}
	if r.keys, err = crypto.LoadKeyring(f.KeyFile); err != nil {
		return nil, errors.Join(badKeys, Place{}.Wrap(err))
	}
	cfg := &Config{Keys: r.keys, File: f}
	var badNode, badCluster, badGroups error
	cfg.Node, badNode = r.node(file.Node)
	cfg.Cluster, badCluster = readCluster(file.Cluster, r.keys, f.KeyFile != "")
	// A member that hosts nothing learns of the groups from the others.
	if file.Groups != nil || badKeys == nil && (!r.clustered || cfg.Node.HostData) {
		badGroups = readNamed(root, "groups", func(v *value) error {
			g, err := r.group(v)
			if g.Engine != "" || g.Connector != nil {
				cfg.Groups = append(cfg.Groups, g)
			}
			return err
		})
	}
	if !r.clustered {
		err = cfg.checkAlone(root)
	}
	return cfg, errors.Join(badKeys, badNode, badCluster, badGroups, err)
}

// byLine sorts mistakes. It leaves out what only follows from an unset variable on the same line.
func byLine(unset, others error) error {
	var sorted []error
	lacking := map[int]bool{}
	for _, f := range finding.Split(unset) {
		sorted, lacking[lineOf(f.Err)] = append(sorted, f.Err), true
	}
	for _, f := range finding.Split(others) {
		if !lacking[lineOf(f.Err)] {
			sorted = append(sorted, f.Err)
		}
	}
	slices.SortStableFunc(sorted, func(a, b error) int { return lineOf(a) - lineOf(b) })
	return errors.Join(sorted...)
}

func lineOf(err error) int {
	if placed, ok := errors.AsType[*Error](err); ok {
		return placed.Line
	}
	return 0
}

// Names lists the listeners of each group, as far as the file can be read.
func (f File) Names() map[string][]string {
	names := map[string][]string{}
	text, _ := f.read() // a failure leaves no names
	root, _ := parse(f.Path, text)
	for _, group := range root.child("groups").entries() {
		names[group.key] = nil
		for _, l := range group.child("listeners").entries() {
			names[group.key] = append(names[group.key], l.key)
		}
	}
	return names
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
	}
	for i, line := range strings.Split(string(content), "\n") {
		if !utf8.ValidString(line) || strings.ContainsRune(line, 0) {
			return "", Place{f.Path, i + 1}.Errorf("this line is not UTF-8 text: save the file as UTF-8")
		}
	}
	// The parser counts some Windows line ends twice.
	return strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(content)), nil
}

// readNamed reads a map from names to definitions, which must have at least one.
func readNamed(parent *value, key string, read func(*value) error) error {
	v := parent.child(key)
	if v == nil || v.kind != scalar && len(v.children) == 0 {
		return parent.placeOf(key).Errorf("%s has no %s: define at least one under %q", parent.label(), key, key+":")
	}
	if err := v.expect(mapping); err != nil {
		return err
	}
	folded := map[string]bool{}
	return gather(v.children, func(_ int, entry *value) error {
		if err := CheckName(entry.key); err != nil {
			return entry.Errorf("bad name%s in %s: %w", quoteWord(entry.key), key, err)
		}
		// Some file systems would give two such names one folder.
		if folded[strings.ToLower(entry.key)] {
			return entry.Errorf("%q differs from another name in %s only by letter case: rename one", entry.key, key)
		}
		folded[strings.ToLower(entry.key)] = true
		return read(entry)
	})
}
