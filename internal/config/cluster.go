package config

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/sqlsync-io/sqlsync/cluster/election"
	"github.com/sqlsync-io/sqlsync/cluster/link"
	"github.com/sqlsync-io/sqlsync/crypto"
	"github.com/sqlsync-io/sqlsync/internal/dialect"
)

const (
	// DefaultCluster names a cluster that is given no name.
	DefaultCluster = "sqlsync"

	keyVariable     = "SQLSYNC_KEY"
	maxKeyFileBytes = 4 << 10
)

// Cluster says how a node meets the other members.
type Cluster struct {
	Name, Bind, Advertise string
	Peers                 []string
	// KeyFile, if set, holds the key in use, whatever the file and the environment say.
	KeyFile string
	// Place is where the section is written.
	Place Place

	key       *crypto.Key
	otherKeys []crypto.Key
}

// readCluster returns nil for a single node.
func readCluster(v *value) (*Cluster, error) {
	if v == nil {
		return nil, nil
	}
	var section struct {
		Name            string
		Bind, Advertise address
		Peers           []address
		Key             *key
		OtherKeys       []key `yaml:"other_keys"`
	}
	if err := v.decode(&section); err != nil {
		return nil, err
	}
	c := &Cluster{Name: cmp.Or(section.Name, DefaultCluster), Bind: string(section.Bind), Advertise: string(section.Advertise), Place: v.Place}
	if err := CheckName(c.Name); err != nil {
		return nil, v.placeOf("name").Errorf("bad name of the cluster: %w", err)
	}
	if c.Bind == "" {
		return nil, v.Errorf(`cluster has no bind: add "bind: HOST:7946" with an address of this machine, or remove the section to run a single node`)
	}
	for _, peer := range section.Peers {
		c.Peers = append(c.Peers, string(peer))
	}
	if section.Key != nil {
		c.key = &section.Key.parsed
	}
	for _, other := range section.OtherKeys {
		c.otherKeys = append(c.otherKeys, other.parsed)
	}
	return c, nil
}

// address is where a member gossips.
type address string

func (a *address) UnmarshalText(text []byte) error {
	if _, err := link.Beside(string(text)); err != nil || strings.ContainsAny(string(text), "/@ ,") {
		return errors.New("write HOST:PORT, such as 10.0.0.1:7946, with a port from 1 to 65534, since the next one is used too")
	}
	*a = address(text)
	return nil
}

type key struct{ parsed crypto.Key }

func (k *key) UnmarshalText(text []byte) (err error) {
	k.parsed, err = crypto.ParseKey(string(text))
	return err
}

// Keyring returns the cluster's keys. The one in use comes from KeyFile, the config file or the
// environment, in that order. Its errors are of type *Error.
func (c *Cluster) Keyring() (*crypto.Keyring, error) {
	origin, text := "$"+keyVariable, os.Getenv(keyVariable)
	switch {
	case c.KeyFile != "":
		content, err := readKeyFile(c.KeyFile)
		if err != nil {
			return nil, Place{}.Errorf("cannot read the file named by --key-file: %w", err)
		}
		origin, text = "--key-file", content
	case c.key != nil:
		return crypto.NewKeyring(*c.key, c.otherKeys...), nil
	case text == "":
		return nil, c.Place.Errorf("a cluster does not start without a key: make one with sqlsync keygen, and give it to every member as cluster.key, $%s or --key-file", keyVariable)
	}
	inUse, err := crypto.ParseKey(text)
	if err != nil {
		return nil, Place{}.Errorf("%s: %w", origin, err)
	}
	return crypto.NewKeyring(inUse, c.otherKeys...), nil
}

// readKeyFile keeps the path out of its errors, since it may be the key itself.
func readKeyFile(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", errors.Unwrap(err)
	}
	defer func() { _ = file.Close() }() // only read
	content, err := io.ReadAll(io.LimitReader(file, maxKeyFileBytes))
	return string(content), err
}

// placement is the part of a group's definition that says where it runs.
type placement struct {
	ServerGroup string `yaml:"server_group"`
	Redundancy  *int
	Arbiter     string
}

func (g *Group) place(v *value, p placement, clustered bool) error {
	g.ServerGroup, g.Arbiter, g.ArbiterPlace = p.ServerGroup, strings.TrimSpace(p.Arbiter), g.SourcePlace
	if p.Redundancy != nil {
		g.Redundancy = *p.Redundancy
	} else if clustered {
		g.Redundancy = 1
	}
	switch at := v.placeOf("redundancy"); {
	case g.Redundancy < 0:
		return at.Errorf("redundancy is the number of standbys: write 0 or 1")
	case g.Redundancy > 1:
		return at.Errorf("redundancy must be 0 or 1, because a queue is mirrored to one standby: further members are spares, and one of them replaces a standby that is lost")
	case g.Redundancy == 1 && !clustered:
		return at.Errorf(`redundancy: 1 needs a second node: add a "cluster:" section, or remove the key`)
	}
	if g.Arbiter == "" {
		return nil
	}
	g.ArbiterPlace = v.placeOf("arbiter")
	if _, err := dialect.EngineOf(g.Arbiter); err != nil {
		return g.ArbiterPlace.Errorf("arbiter: %w", err)
	}
	return nil
}

// Hosts reports whether the node may run the group.
func (n Node) Hosts(g Group) bool {
	return election.Eligible(n.HostData, n.ServerGroups, g.ServerGroup)
}

// checkAlone refuses what only another member could run.
func (c *Config) checkAlone(root *value) error {
	if !c.Node.HostData {
		return root.child("node").placeOf("host_data").Errorf(`a node with host_data: false runs no group, and this one has no cluster: add a "cluster:" section, or remove the key`)
	}
	for _, g := range c.Groups {
		if !c.Node.Hosts(g) {
			return root.child("groups").child(g.Name).placeOf("server_group").Errorf(
				"this node has no cluster, and is not in the server group of group %s: add it to node.server_groups, or remove the key", g.Name)
		}
	}
	return nil
}

// Digest stands for what all members must define alike, and is "" without groups. It leaves out
// URLs, parameters and limits, which hold secrets or may rightly differ between nodes.
func (c *Config) Digest() string {
	var lines []string
	for _, g := range c.Groups {
		lines = append(lines, fmt.Sprintf("%s %s %q %d %t", g.Name, g.Engine, g.ServerGroup, g.Redundancy, g.Arbiter != ""))
		for _, l := range g.Listeners {
			for _, table := range l.Tables {
				lines = append(lines, fmt.Sprintf("%s/%s %q %q", g.Name, l.Name, l.Type, table))
			}
		}
	}
	if lines == nil {
		return ""
	}
	slices.Sort(lines)
	sum := sha256.Sum256([]byte(strings.Join(slices.Compact(lines), "\n")))
	return fmt.Sprintf("%x", sum[:8])
}
