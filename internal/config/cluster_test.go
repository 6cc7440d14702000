package config

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sqlsync-io/sqlsync/crypto"
)

// member is minimal in a cluster, and ends on line 7.
const member = "cluster: {bind: '127.0.0.1:7946'}\n" + minimal

func TestEveryKeyOfACluster(t *testing.T) {
	inUse, old := crypto.GenerateKey(), crypto.GenerateKey()
	cfg, _ := mustLoad(t, `node: {server_groups: [SG1, SG2]}
cluster:
  name: eu
  bind: 0.0.0.0:7946
  advertise: a.example:8946
  peers: [b.example:7946, "[::1]:7946"]
  key: `+inUse.Reveal()+`
  other_keys: [`+old.Reveal()+`]
`+minimal+`    server_group: SG2
    redundancy: 0
    arbiter: mysql://db/leases
  far: {source: "sqlite:x", server_group: SG3, listeners: {l: {type: dbsync}}}
`)
	c, shop, far := cfg.Cluster, cfg.Groups[0], cfg.Groups[1]
	expect(t, "addresses", append([]string{c.Name, c.Bind, c.Advertise}, c.Peers...), []string{"eu", "0.0.0.0:7946", "a.example:8946", "b.example:7946", "[::1]:7946"})
	expect(t, "redundancy", []int{shop.Redundancy, far.Redundancy}, []int{0, 1})
	expect(t, "arbiters", []string{shop.Arbiter, far.Arbiter}, []string{"mysql://db/leases", ""})
	expect(t, "hosts", []bool{cfg.Node.hosts(shop), cfg.Node.hosts(far)}, []bool{true, false})
	keys, err := c.Keyring()
	if err != nil || keys.ID() != inUse.ID() || !keys.Accepts(old.ID()) {
		t.Errorf("the keyring is not that of the file: %v", err)
	}
}

func TestWhereTheKeyComesFrom(t *testing.T) {
	inEnvironment, inConfig, inFile := crypto.GenerateKey(), crypto.GenerateKey(), crypto.GenerateKey()
	file := filepath.Join(t.TempDir(), "key")
	if err := os.WriteFile(file, []byte(inFile.Reveal()+"\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	keyed := "cluster: {bind: '127.0.0.1:7946', key: " + inConfig.Reveal() + "}\n" + minimal
	for _, c := range []struct{ text, environment, file, want string }{
		{member, inEnvironment.Reveal(), "", inEnvironment.ID()},
		{keyed, inEnvironment.Reveal(), "", inConfig.ID()},
		{keyed, inEnvironment.Reveal(), file, inFile.ID()},
		{member, "", "", ":1: a cluster does not start without a key: make one with sqlsync keygen"},
		{member, "hunter2", "", "$SQLSYNC_KEY: the key does not start with"},
		{keyed, "", filepath.Join(filepath.Dir(file), "hunter2"), "cannot read the file named by --key-file"},
	} {
		t.Setenv(crypto.KeyVariable, c.environment)
		var keys *crypto.Keyring
		cfg, err := File{Path: "node.yaml", Text: []byte(c.text), KeyFile: c.file}.Load()
		if err == nil {
			keys, err = cfg.Cluster.Keyring()
		}
		if err == nil {
			expect(t, "the key in use", keys.ID(), c.want)
		} else if _, placed := errors.AsType[*Error](err); !placed || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("got %v\nwant %s", err, c.want)
		}
	}
}

func TestMistakesInACluster(t *testing.T) {
	t.Setenv(crypto.KeyVariable, "")
	if err := os.Unsetenv(crypto.KeyVariable); err != nil {
		t.Fatal(err)
	}
	const inCluster = minimal + "cluster:\n  bind: 127.0.0.1:7946\n  "
	for _, c := range []struct{ text, want string }{
		{member + "    redundancy: 2", ":8: redundancy must be 0 or 1, because a queue is mirrored to one standby"},
		{member + "    redundancy: -1", ":8: redundancy is the number of standbys"},
		{member + "    arbiter: app:hunter2@db", ":8: arbiter: not a database URL"},
		{minimal + "    redundancy: 1", ":7: redundancy: 1 needs a second node"},
		{minimal + "    server_group: SG1", ":7: this node has no cluster, and is not in the server group"},
		{minimal + "node: {host_data: false}", ":7: a node with host_data: false runs no group"},
		{minimal + "cluster:", ":7: cluster has no bind"},
		{minimal + "cluster: {bind: 7946}", ":7: bind: write HOST:PORT"},
		{inCluster + "peers: [a:1, 'b:65535']", ":9: peers: write HOST:PORT"},
		{inCluster + "peers: ['u:hunter2@b:1']", ":9: peers: write HOST:PORT"},
		{inCluster + "name: a b", ":9: bad name of the cluster"},
		{inCluster + "key: hunter2", ":9: key: the key does not start with"},
		{inCluster + "other_keys: [hunter2]", ":9: other_keys: the key does not start with"},
		{inCluster + "key: ${SQLSYNC_KEY}", "is not set: export the cluster's key, or for a new cluster make one with sqlsync keygen"},
		{"cluster: {bind: 'a:1'}", "the file has no groups"},
	} {
		_, _, err := load(t, c.text)
		if _, placed := errors.AsType[*Error](err); !placed || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q:\n got %v\nwant %s", c.text, err, c.want)
		}
	}
}

func TestTheDigestCoversWhatMembersMustShare(t *testing.T) {
	digest := func(text string) string {
		cfg, _ := mustLoad(t, text)
		return cfg.Digest()
	}
	const base = member + "        tables: [a, b]\n"
	for text, same := range map[string]bool{
		member + "        tables: [b, a]\n":                     true,
		strings.Replace(base, "hunter2@db", "other@proxy", 1):   true,
		base + "        params: {password: x}\n":                true,
		base + "    max_queue_disk: 1GB\nnode: {name: other}\n": true,
		member + "        tables: [a]\n":                        false,
		strings.Replace(base, "replica", "renamed", 1):          false,
		base + "    redundancy: 0\n":                            false,
		base + "    server_group: SG1\n":                        false,
		base + "    arbiter: sqlite:x\n":                        false,
	} {
		if got := digest(text) == digest(base); got != same {
			t.Errorf("the same digest: %v, for\n%s", got, text)
		}
	}
}
