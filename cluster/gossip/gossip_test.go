package gossip

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"reflect"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/sqlsync-io/sqlsync/cluster/internal/testlog"
	"github.com/sqlsync-io/sqlsync/crypto"
	"github.com/sqlsync-io/sqlsync/internal/testdb"
)

var old, next = crypto.GenerateKey(), crypto.GenerateKey()

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// newAddress has a loopback host of its own, so that no other test gets the port meanwhile.
func newAddress(t *testing.T) string {
	l, err := net.Listen("tcp", fmt.Sprintf("127.77.%d.%d:0", rand.N(256), 1+rand.N(254)))
	check(t, err)
	check(t, l.Close())
	return l.Addr().String()
}

func configure(t *testing.T, name string, peers ...string) Config {
	return Config{Cluster: "test", Name: name, Bind: newAddress(t), Peers: peers, Keys: crypto.NewKeyring(old)}
}

func start(t *testing.T, config Config) *Gossip {
	t.Helper()
	g, err := Start(t.Context(), config)
	check(t, err)
	t.Cleanup(func() { check(t, g.Close()) })
	return g
}

// crash stops a node without a word.
func crash(g *Gossip) {
	g.stop()
	g.running.Wait()
	g.close = g.list.Shutdown
	_ = g.Close()
}

// agree waits until each node sees just these nodes, as they see themselves. They are in order.
func agree(t *testing.T, nodes ...*Gossip) {
	t.Helper()
	testdb.Eventually(t, "the members agree", func() error {
		var want []Member
		for _, g := range nodes {
			want = append(want, g.Self())
		}
		for _, g := range nodes {
			if got := g.Members(); !reflect.DeepEqual(got, want) || g.Err() != nil {
				return errors.Join(fmt.Errorf("%s sees %.500s", g.config.Name, fmt.Sprint(got)), g.Err())
			}
		}
		return nil
	})
}

func logs(t *testing.T, log *testlog.Log, text string) {
	t.Helper()
	testdb.Eventually(t, "one line says "+text, func() error {
		if n := log.Count(text); n != 1 {
			return fmt.Errorf("%d do", n)
		}
		return nil
	})
}

func TestMembersLearnWhatEachSaysOfAnyNumberOfGroups(t *testing.T) {
	t.Parallel()
	config := configure(t, "a")
	config.Profile, config.Groups = Profile{HostData: true, ServerGroups: []string{"SG1"}, HTTP: "http://a", Digest: "digest"}, map[string]GroupState{}
	for i := range 2000 {
		config.Groups[fmt.Sprint("group", i)] = GroupState{CanHost: true}
	}
	a := start(t, config)
	b := start(t, configure(t, "b", config.Bind))
	if first := b.Members()[0]; len(first.Groups) != 2000 || !reflect.DeepEqual(first.Profile, config.Profile) || first.Address != config.Bind {
		t.Errorf("at its start, b sees %s with %d groups and %+v", first.Name, len(first.Groups), first.Profile)
	}
	c := start(t, configure(t, "c", b.Self().Address))
	agree(t, a, b, c)

	changed := c.Changed()
	a.SetGroup("group7", GroupState{CanHost: true, Active: true})
	clear(c.Members()[0].Groups)
	agree(t, a, b, c)
	select {
	case <-changed:
	default:
		t.Error("the change was not signalled")
	}

	check(t, b.Close())
	agree(t, a, c)
	crash(c)
	agree(t, a)
}

func TestNodeRestartsAtOnceUnderItsName(t *testing.T) {
	for _, moves := range []bool{false, true} {
		for _, crashes := range []bool{false, true} {
			t.Run(fmt.Sprint("moves=", moves, " crashes=", crashes), func(t *testing.T) {
				t.Parallel()
				a := start(t, configure(t, "a"))
				config := configure(t, "b", a.Self().Address)
				b, c := start(t, config), start(t, configure(t, "c", a.Self().Address))
				b.SetGroup("shop", GroupState{Active: true})
				agree(t, a, b, c)
				if crashes {
					crash(b)
				}
				check(t, b.Close())
				if moves {
					config.Bind = newAddress(t)
				} else {
					config.Peers = nil // the others find it
				}
				agree(t, a, start(t, config), c)
			})
		}
	}
}

func TestNewcomerWithALiveNameIsRefused(t *testing.T) {
	t.Parallel()
	a := start(t, configure(t, "a"))
	refused := func(peer *Gossip) {
		t.Helper()
		_, err := Start(t.Context(), configure(t, "a", peer.Self().Address))
		if duplicate, ok := errors.AsType[*DuplicateNameError](err); !ok || duplicate.Address != a.Self().Address {
			t.Fatal(err)
		}
	}
	refused(a)
	b := start(t, configure(t, "b", a.Self().Address))
	agree(t, a, b)
	refused(b)
	refused(a)
	agree(t, a, b)

	// This one meets the cluster only after its start.
	later := configure(t, "c", a.Self().Address)
	twin := start(t, configure(t, "a", later.Bind))
	c := start(t, later)
	testdb.Eventually(t, "the twin gives way", func() error {
		if twin.Err() == nil {
			return errors.New("it has no error")
		}
		return nil
	})
	check(t, twin.Close())
	agree(t, a, b, c)
}

// behindRelay makes a node reachable only through a relay, and returns how to cut that off.
func behindRelay(t *testing.T, config *Config) (setCut func(bool)) {
	proxy := testdb.NewProxy(t, config.Bind)
	packets, err := net.ListenPacket("udp", proxy.Addr)
	check(t, err)
	t.Cleanup(func() { _ = packets.Close() })
	to, err := net.ResolveUDPAddr("udp", config.Bind)
	check(t, err)
	var isCut atomic.Bool
	go func() {
		for buffer := make([]byte, 1<<16); ; {
			n, _, err := packets.ReadFrom(buffer)
			if err != nil {
				return
			}
			if !isCut.Load() {
				_, _ = packets.WriteTo(buffer[:n], to)
			}
		}
	}()
	config.Advertise = proxy.Addr
	return func(cut bool) {
		if isCut.Store(cut); cut {
			proxy.Cut()
		} else {
			proxy.Restore()
		}
	}
}

func TestPartitionHeals(t *testing.T) {
	t.Parallel()
	first, second := configure(t, "a"), configure(t, "b")
	cutA, cutB := behindRelay(t, &first), behindRelay(t, &second)
	second.Peers = []string{first.Advertise}
	a, b := start(t, first), start(t, second)
	agree(t, a, b)
	cutA(true)
	cutB(true)
	agree(t, a)
	agree(t, b)
	a.SetGroup("shop", GroupState{Active: true})
	cutA(false)
	cutB(false)
	agree(t, a, b)
}

func TestKeyRotatesOneNodeAtATime(t *testing.T) {
	t.Parallel()
	configs := []Config{configure(t, "a"), configure(t, "b")}
	nodes := make([]*Gossip, 2)
	for _, keys := range []*crypto.Keyring{crypto.NewKeyring(old), crypto.NewKeyring(old, next), crypto.NewKeyring(next, old), crypto.NewKeyring(next)} {
		for i, config := range configs {
			if nodes[i] != nil {
				check(t, nodes[i].Close())
			}
			config.Keys, config.Peers = keys, []string{configs[0].Bind, configs[1].Bind}
			if nodes[i] = start(t, config); nodes[1] != nil {
				agree(t, nodes...)
			}
		}
	}
}

func TestStrangersAreNamedOnceAndChangeNothing(t *testing.T) {
	t.Parallel()
	log, config := testlog.New(), configure(t, "a")
	config.Log = log.Logger
	a, b := start(t, config), start(t, configure(t, "b", config.Bind))

	wrongKey, otherCluster := configure(t, "c", config.Bind), configure(t, "d", config.Bind)
	wrongKey.Keys, otherCluster.Cluster = crypto.NewKeyring(next), "other"
	for want, config := range map[string]Config{"different keys": wrongKey, "cluster.name": otherCluster, "cannot be reached": configure(t, "e", newAddress(t))} {
		g := start(t, config)
		if problems := g.Problems(); len(problems) != 1 || !strings.Contains(problems[0], want) || len(g.Members()) != 1 {
			t.Errorf("want %q, got %q", want, problems)
		}
	}
	random := rand.NewChaCha8([32]byte{})
	for i := range 100 {
		garbage := make([]byte, 1+i*9)
		_, _ = random.Read(garbage)
		conn, err := net.Dial([]string{"udp", "tcp"}[i%2], config.Bind)
		check(t, err)
		_, _ = conn.Write(garbage)
		check(t, conn.Close())
	}
	for _, text := range []string{"another key", "another cluster", "not from sqlsync"} {
		logs(t, log, text)
	}
	agree(t, a, b)
}

func TestBadSettingsNameTheRemedy(t *testing.T) {
	t.Parallel()
	taken := start(t, configure(t, "a")).Self().Address
	for want, spoil := range map[string]func(*Config){
		"free port":         func(c *Config) { c.Bind = taken },
		"host:port":         func(c *Config) { c.Peers = []string{"nowhere"} },
		"cluster.advertise": func(c *Config) { c.Advertise = "0.0.0.0:7946" },
		"choose a name":     func(c *Config) { c.Name = strings.Repeat("n", maxName+1) },
	} {
		config := configure(t, "b")
		spoil(&config)
		if _, err := Start(t.Context(), config); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}
