package config

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/sqlsync-io/sqlsync/cluster/election"
	"github.com/sqlsync-io/sqlsync/cluster/link"
	"github.com/sqlsync-io/sqlsync/crypto"
	"github.com/sqlsync-io/sqlsync/internal/dialect"
)

// defaultCluster names a cluster that is given no name.
const defaultCluster = "sqlsync"

// Cluster says how a node meets the other members.
type Cluster struct {
	Name, Bind, Advertise string
	Peers                 []string
	// Place is where the section is written.
	Place Place

	keys *crypto.Keyring
}

type clusterSection struct {
	Name      string    `doc:"Keeps apart two clusters that share an arbiter."`
	Bind      address   `doc:"HOST:PORT for gossip. The next port carries the mirror and commands." required:"true"`
	Advertise address   `doc:"Where other members reach this one, if that differs from bind."`
	Peers     []address `doc:"The gossip addresses of other members."`
	Key       *key      `doc:"The key from sqlsync keygen. By default $SQLSYNC_KEY."`
	OtherKeys []key     `yaml:"other_keys" doc:"Keys that are accepted but not used, for rotation."`
}

var clusterDefaults = clusterSection{Name: defaultCluster}

// readCluster returns nil for a single node. The given keys go before the section's own only if
// they come from a key file.
func readCluster(v *value, keys *crypto.Keyring, fromFile bool) (*Cluster, error) {
	if v == nil {
		return nil, nil
	}
	section := clusterDefaults
	if err := v.decode(&section); err != nil {
		return nil, err
	}
	c := &Cluster{Name: cmp.Or(section.Name, defaultCluster), Bind: string(section.Bind), Advertise: string(section.Advertise), Place: v.Place}
	if err := CheckName(c.Name); err != nil {
		return nil, v.placeOf("name").Errorf("bad name of the cluster: %w", err)
	}
	if c.Bind == "" {
		return nil, v.Errorf(`cluster has no bind: add "bind: HOST:7946" with an address of this machine, or remove the section to run a single node`)
	}
	for _, peer := range section.Peers {
		c.Peers = append(c.Peers, string(peer))
	}
	if c.keys = keys; section.Key != nil && !fromFile {
		c.keys = section.Key.parsed
	}
	for _, other := range section.OtherKeys {
		if c.keys != nil && other.parsed != nil {
			c.keys = c.keys.With(other.parsed)
		}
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

type key struct{ parsed *crypto.Keyring }

func (k *key) UnmarshalText(text []byte) (err error) {
	k.parsed, err = crypto.ParseKeyring(string(text))
	return err
}

// Keyring returns the cluster's keys. The one in use comes from the key file, the config file or
// the environment, in that order. Its error is of type *Error.
func (c *Cluster) Keyring() (*crypto.Keyring, error) {
	if c.keys == nil {
		return nil, c.Place.Errorf("a cluster does not start without a key: make one with sqlsync keygen, and give it to every member as cluster.key, $%s or --key-file", crypto.KeyVariable)
	}
	return c.keys, nil
}

// placement is the part of a group's definition that says where it runs.
type placement struct {
	ServerGroup string `yaml:"server_group" doc:"The group runs only on nodes with this label in node.server_groups."`
	Redundancy  *int   `doc:"The number of standbys: 0 or 1. By default 1 in a cluster."`
	Arbiter     string `doc:"The URL of the database that holds the lease. By default the source."`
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
		if clustered && g.Connector != nil {
			return g.SourcePlace.Errorf(`in a cluster, a source of this type cannot hold the group's lease: add "arbiter: URL" with a database that all members can write to`)
		}
		return nil
	}
	g.ArbiterPlace = v.placeOf("arbiter")
	var err error
	if g.Arbiter, err = reveal(g.Keys, g.Arbiter); err == nil {
		_, err = dialect.EngineOf(g.Arbiter)
	}
	if err != nil {
		return g.ArbiterPlace.Errorf("arbiter: %w", err)
	}
	return nil
}

// hosts reports whether the node may run the group.
func (n Node) hosts(g Group) bool {
	return election.Eligible(n.HostData, n.ServerGroups, g.ServerGroup)
}

// Hosted lists the groups that the node may run.
func (c *Config) Hosted() Groups {
	return slices.DeleteFunc(slices.Clone(c.Groups), func(g Group) bool { return !c.Node.hosts(g) })
}

// checkAlone refuses what only another member could run.
func (c *Config) checkAlone(root *value) error {
	if !c.Node.HostData {
		return root.child("node").placeOf("host_data").Errorf(`a node with host_data: false runs no group, and this one has no cluster: add a "cluster:" section, or remove the key`)
	}
	for _, g := range c.Groups {
		if !c.Node.hosts(g) {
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
		lines = append(lines, fmt.Sprintf("%s %q %q %d %t %d", g.Name, g.Kind(), g.ServerGroup, g.Redundancy, g.Arbiter != "", g.Retention))
		for _, rule := range g.Subscribers {
			lines = append(lines, g.Name+" "+ruleText(rule))
		}
		for _, l := range g.Listeners {
			lines = append(lines, fmt.Sprintf("%s/%s %q %t %t %t %t", g.Name, l.Name, l.Type, l.ManualStart, l.Options.Conflate, l.Options.NoSnapshot, l.Options.DeadLetter))
			for _, rule := range l.Rules {
				lines = append(lines, g.Name+"/"+l.Name+" "+ruleText(rule))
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
