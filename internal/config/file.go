package config

import (
	"cmp"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/dustin/go-humanize"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/sqlsync-io/sqlsync/connection"
	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/dialect"
	"github.com/sqlsync-io/sqlsync/listener"
)

// The least that a queue can work with.
const (
	minQueueDisk   = 16 << 20
	minQueueMemory = 1 << 20
)

// Load reads a config file. Its errors are of type *Error.
func Load(path string) (*Config, error) {
	text, err := readText(path)
	if err != nil {
		return nil, Place{}.Wrap(err)
	}
	root, err := parse(path, text)
	if err != nil {
		return nil, err
	}
	dir, err := filepath.Abs(filepath.Dir(path))
	if err != nil {
		return nil, root.Wrap(err)
	}
	var file struct{ Node, Cluster, Groups *value }
	if err := root.decode(&file); err != nil {
		return nil, err
	}
	cfg := &Config{}
	if cfg.Node, err = readNode(file.Node, dir); err != nil {
		return nil, err
	}
	if cfg.Cluster, err = readCluster(file.Cluster); err != nil {
		return nil, err
	}
	clustered := cfg.Cluster != nil
	if clustered && !cfg.Node.HostData && file.Groups == nil {
		return cfg, nil // it learns of the groups from the other members
	}
	cfg.Groups, err = readNamed(root, "groups", func(v *value) (Group, error) { return readGroup(v, dir, clustered) })
	if err == nil && !clustered {
		err = cfg.checkAlone(root)
	}
	return cfg, err
}

func readText(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", Place{}.Errorf("cannot read the config file: %w", err)
	}
	defer func() { _ = file.Close() }() // only read
	content, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), maxFileBytes+1))
	switch whole := (Place{File: path}); {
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

func readNode(v *value, dir string) (Node, error) {
	section := struct {
		Name         string
		DataDir      string `yaml:"data_dir"`
		HTTP         string
		HTTPToken    string   `yaml:"http_token"`
		ServerGroups []string `yaml:"server_groups"`
		HostData     bool     `yaml:"host_data"`
	}{HostData: true}
	if err := v.decode(&section); err != nil {
		return Node{}, err
	}
	node := Node(section)
	if strings.HasPrefix(node.DataDir, "~/") {
		return node, v.placeOf("data_dir").Errorf(`data_dir: only a shell expands "~": write ${HOME}`)
	}
	if err := node.complete(dir, "node.http_token"); err != nil {
		return node, v.placeOf("http").Wrap(err)
	}
	return node, nil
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

func readGroup(v *value, dir string, clustered bool) (g Group, err error) {
	section := struct {
		Source               string
		MaxQueueDisk         size `yaml:"max_queue_disk"`
		MaxQueueMemory       size `yaml:"max_queue_memory"`
		Reconnect, Listeners *value
		Placement            placement `yaml:",inline"`
	}{MaxQueueDisk: DefaultQueueDisk, MaxQueueMemory: DefaultQueueMemory}
	if err := v.decode(&section); err != nil {
		return g, err
	}
	g = Group{
		Name: v.key, Source: strings.TrimSpace(section.Source), Dir: dir, SourcePlace: v.placeOf("source"),
		MaxQueueDisk: int64(section.MaxQueueDisk), MaxQueueMemory: int64(section.MaxQueueMemory),
	}
	switch {
	case g.Source == "":
		return g, g.SourcePlace.Errorf(`group %s has no source: add "source: URL"`, g.Name)
	case g.MaxQueueDisk < minQueueDisk:
		return g, v.placeOf("max_queue_disk").Errorf("max_queue_disk must be at least %s", humanize.IBytes(minQueueDisk))
	case g.MaxQueueMemory < minQueueMemory:
		return g, v.placeOf("max_queue_memory").Errorf("max_queue_memory must be at least %s", humanize.IBytes(minQueueMemory))
	}
	if g.Engine, err = dialect.EngineOf(g.Source); err != nil {
		return g, g.SourcePlace.Errorf("source: %w", err)
	}
	if err := g.place(v, section.Placement, clustered); err != nil {
		return g, err
	}
	if g.Delay, g.GiveUpAfter, err = readReconnect(section.Reconnect); err != nil {
		return g, err
	}
	g.Listeners, err = readNamed(v, "listeners", func(v *value) (Listener, error) { return readListener(v, g.Engine) })
	return g, err
}

func readReconnect(v *value) (delay connection.DelayStrategy, giveUpAfter int, err error) {
	section := struct {
		Strategy    string
		Delay       time.Duration
		MaxDelay    time.Duration `yaml:"max_delay"`
		GiveUpAfter int           `yaml:"give_up_after"`
	}{Strategy: "exponential", Delay: connection.DefaultDelay.Initial}
	if err := v.decode(&section); err != nil {
		return nil, 0, err
	}
	switch {
	case section.Delay <= 0:
		return nil, 0, v.placeOf("delay").Errorf("delay must be more than zero")
	case section.GiveUpAfter < 0:
		return nil, 0, v.placeOf("give_up_after").Errorf("give_up_after is a number of failures in a row, or 0 for never")
	case section.Strategy == "fixed" && section.MaxDelay != 0:
		return nil, 0, v.placeOf("max_delay").Errorf("a fixed delay does not grow: remove max_delay, or use the strategy exponential")
	case section.Strategy == "fixed":
		return connection.FixedDelay(section.Delay), section.GiveUpAfter, nil
	case section.Strategy != "exponential":
		return nil, 0, v.placeOf("strategy").Errorf("unknown strategy: %s", suggest(section.Strategy, []string{"exponential", "fixed"}))
	case section.MaxDelay != 0 && section.MaxDelay < section.Delay:
		return nil, 0, v.placeOf("max_delay").Errorf("max_delay must not be less than delay")
	}
	longest := cmp.Or(section.MaxDelay, max(section.Delay, connection.DefaultDelay.Max))
	return connection.ExponentialDelay{Initial: section.Delay, Max: longest}, section.GiveUpAfter, nil
}

func readListener(v *value, engine event.Engine) (Listener, error) {
	var section struct {
		Type           string
		Tables, Params *value
	}
	if err := v.decode(&section); err != nil {
		return Listener{}, err
	}
	l := Listener{Name: v.key, Type: section.Type, Place: v.Place, params: section.Params}
	if section.Type == "" {
		return l, v.Errorf(`listener %s has no type: add "type:" with one of %s`, l.Name, strings.Join(listener.Types(), ", "))
	}
	var known bool
	if l.Factory, known = listener.Lookup(section.Type); !known {
		return l, v.placeOf("type").Errorf("unknown listener type%s: %s", quoteWord(section.Type), suggest(section.Type, listener.Types()))
	}
	if section.Tables == nil {
		return l, l.attach(allTables(engine), v.Place)
	}
	if section.Tables.kind == null || len(section.Tables.items()) == 0 {
		return l, section.Tables.Errorf("tables is empty: name some, or remove the key to attach all tables")
	}
	for _, item := range section.Tables.items() {
		var table struct{ Name string }
		var into any = &table.Name
		if item.kind == mapping {
			into = &table
		}
		if err := cmp.Or(item.decode(into), l.attach(table.Name, item.Place)); err != nil {
			return l, err
		}
	}
	return l, nil
}

// allTables leaves out the other databases of a MySQL server, which its "schemas" are.
func allTables(engine event.Engine) string {
	if engine == event.Postgres {
		return "*.*"
	}
	return "*"
}

func (l *Listener) attach(table string, at Place) error {
	if strings.Contains(table, "://") {
		return at.Errorf("a URL stands where a table name belongs")
	}
	pattern, err := event.ParsePattern(table)
	l.Tables, l.tablePlaces = append(l.Tables, pattern), append(l.tablePlaces, at)
	return at.Wrap(err)
}
