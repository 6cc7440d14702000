package config

import (
	"os"
	"regexp"
	"strings"

	"github.com/sqlsync-io/sqlsync/crypto"
)

// Sync is the arguments of the sync command. Empty fields take their defaults.
type Sync struct {
	Node           Node
	Source, Target string
	// Tables holds lists of patterns, with commas between them.
	Tables   []string
	Existing string
	CopyRate string
	KeyFile  string
	// NoCopy starts with the changes from now on.
	NoCopy bool
}

// listItem runs to the next comma outside double quotes.
var listItem = regexp.MustCompile(`(?:"[^"]*"|[^,])+`)

// SplitTables returns the patterns in lists that have commas between them.
func SplitTables(lists []string) []string {
	patterns := listItem.FindAllString(strings.Join(lists, ","), -1)
	for i, pattern := range patterns {
		patterns[i] = strings.TrimSpace(pattern)
	}
	return patterns
}

// Config returns one group, "default", with one DBSynchronizer, "target".
func (s Sync) Config() (*Config, error) {
	dir, err := os.Getwd()
	if err != nil {
		return nil, err
	}
	params := mapOf("params", textOf("target", s.Target))
	if s.Existing != "" {
		params.children = append(params.children, textOf("existing", s.Existing))
	}
	target := mapOf("target", textOf("type", "dbsync"), params)
	if s.CopyRate != "" {
		target.children = append(target.children, textOf("copy_rate", s.CopyRate))
	}
	if s.NoCopy {
		target.children = append(target.children, textOf("snapshot", "never"))
	}
	if len(s.Tables) > 0 {
		tables := &value{key: "tables", kind: list}
		for _, item := range SplitTables(s.Tables) {
			tables.children = append(tables.children, textOf("tables", item))
		}
		target.children = append(target.children, tables)
	}
	keys, err := crypto.LoadKeyring(s.KeyFile)
	if err != nil {
		return nil, Place{}.Wrap(err)
	}
	// With one listener, there is no point in starting without its password.
	if _, err := reveal(keys, s.Target); err != nil {
		return nil, Place{}.Errorf("target: %w", err)
	}
	group, err := reading{dir: dir, keys: keys}.group(mapOf(DefaultGroup, textOf("source", s.Source), mapOf("listeners", target)))
	if err != nil {
		return nil, err
	}
	cfg := &Config{Node: s.Node, Groups: []Group{group}, Keys: keys}
	cfg.Node.HostData = true
	return cfg, Place{}.Wrap(cfg.Node.complete(dir, "--token"))
}

func textOf(key, text string) *value { return &value{key: key, kind: scalar, text: text} }

func mapOf(key string, entries ...*value) *value {
	return &value{key: key, kind: mapping, children: entries}
}
