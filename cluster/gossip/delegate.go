package gossip

import (
	"encoding/json"
	"strings"
	"time"

	"github.com/hashicorp/memberlist"

	"github.com/sqlsync-io/sqlsync/cluster/link"
)

// delegate takes memberlist's calls. Most come with its lock held, so none waits or calls back,
// and each copies what it keeps.
type delegate struct{ *Gossip }

func (d delegate) NodeMeta(int) []byte {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.self.encode()
}

func (delegate) NotifyMsg([]byte)                {}
func (delegate) GetBroadcasts(int, int) [][]byte { return nil }

// exchange is the state that two members swap.
type exchange struct {
	Version int `json:"version"`
	// Said holds each live member's announcement, by its instance.
	Said map[string]announcement `json:"said"`
}

func (d delegate) LocalState(bool) []byte {
	d.mu.Lock()
	defer d.mu.Unlock()
	state := exchange{formatVersion, map[string]announcement{}}
	for _, n := range d.nodes {
		if n.alive() {
			state.Said[n.instance] = n.said
		}
	}
	data, _ := json.Marshal(state) // these types cannot fail
	return data
}

func (d delegate) MergeRemoteState(data []byte, _ bool) {
	var state exchange
	if err := json.Unmarshal(data, &state); err != nil || state.Version != formatVersion {
		d.log.Warn("a member gossips in another format: run the same version of sqlsync on all members")
		return
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, n := range d.nodes {
		if said := state.Said[n.instance]; said.Revision > n.said.Revision {
			n.said = said
			d.changed.Raise()
		}
	}
}

func (d delegate) NotifyJoin(other *memberlist.Node) {
	if d.NotifyUpdate(other); other.Name != d.config.Name {
		d.log.Info("a member has joined", "member", other.Name, "address", other.Address())
	}
}

func (d delegate) NotifyUpdate(other *memberlist.Node) {
	d.mu.Lock()
	defer d.mu.Unlock()
	n, meta := d.nodes[other.Name], decodeMeta(other.Meta)
	if n == d.self {
		n.address = other.Address()
		return
	}
	if n == nil || n.instance != meta.instance {
		n = &node{}
		d.nodes[other.Name] = n
	}
	n.meta, n.address, n.departed = meta, other.Address(), time.Time{}
	delete(d.problems, n.address)
	d.changed.Raise()
	d.outdated.Ring()
}

func (d delegate) NotifyLeave(other *memberlist.Node) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if n := d.nodes[other.Name]; n != nil && n != d.self {
		n.departed = time.Now()
		d.changed.Raise()
		d.log.Info("a member is gone", "member", other.Name)
	}
}

func isWrongKey(failure string) bool {
	return strings.Contains(strings.ToLower(failure), "no installed keys could decrypt")
}

// report puts a line of memberlist's log in the user's terms.
func (g *Gossip) report(line string) {
	has := func(text string) bool { return strings.Contains(line, text) }
	switch {
	case isWrongKey(line):
		g.log.Warn("ignored gossip from a node that has another key: "+link.KeyHint, "detail", line)
	case has(`unacceptable label ""`) || has("label header") || has("is not encrypted"):
		g.log.Warn("ignored something on the gossip port that is not from sqlsync: check what else uses cluster.bind", "detail", line)
	case has("unacceptable label"):
		g.log.Warn("ignored gossip from another cluster: check cluster.name and cluster.peers on both nodes", "detail", line)
	case !strings.HasPrefix(line, "[DEBUG]"):
		g.log.Debug("gossip", "detail", line)
	}
}
