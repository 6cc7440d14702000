package election

import (
	"bytes"
	"crypto/sha256"
	"slices"
	"time"
)

// standbyPatience is how long the link to a standby may fail before a spare replaces it.
const standbyPatience = 3 * time.Second

// Member is what gossip says of a live node and one group.
type Member struct {
	ID
	// CanHost is set if the node is eligible and willing, Started if it has a queue of the group,
	// and Active if it believes that it runs the group.
	CanHost, Started, Active bool
}

// Eligible reports whether a node's configuration lets it host a group. A group with no server
// group runs on any node that hosts data.
func Eligible(hostData bool, labels []string, serverGroup string) bool {
	return hostData && (serverGroup == "" || slices.Contains(labels, serverGroup))
}

// Rank orders the members that can host a group: first those that have its queue, and then by
// rendezvous hash, which spreads groups over nodes and changes little when a node comes or goes.
func Rank(group string, members []Member) []Member {
	ranked := slices.DeleteFunc(slices.Clone(members), func(m Member) bool { return !m.CanHost })
	slices.SortFunc(ranked, func(a, b Member) int {
		if a.Started == b.Started {
			return bytes.Compare(weight(group, a.Name), weight(group, b.Name))
		}
		if a.Started {
			return -1
		}
		return 1
	})
	return ranked
}

func weight(group, node string) []byte {
	sum := sha256.Sum256([]byte(group + "\x00" + node))
	return sum[:]
}

// Others returns the ranked members but one.
func Others(group string, members []Member, self string) []Member {
	return slices.DeleteFunc(Rank(group, members), named(self))
}

func named(name string) func(Member) bool { return func(m Member) bool { return m.Name == name } }

// Mirror is what the active knows of its standby.
type Mirror struct {
	Standby    string
	Connected  bool
	FailingFor time.Duration
}

// ChooseStandby returns who should mirror the active's queue, or "" if nobody can. A standby that
// works keeps its place. One that fails passes it down the ranks, so that every spare gets a turn.
func ChooseStandby(group, active string, members []Member, m Mirror) string {
	if m.Connected && !slices.ContainsFunc(members, named(m.Standby)) {
		return m.Standby // the link knows better than gossip, which evicts a node that is slow
	}
	spares := Others(group, members, active)
	if len(spares) == 0 {
		return ""
	}
	if !slices.ContainsFunc(spares, named(m.Standby)) {
		return spares[0].Name
	}
	if m.FailingFor < standbyPatience {
		return m.Standby
	}
	// Having a queue comes and goes with these turns, so it must not decide their order.
	for i := range spares {
		spares[i].Started = false
	}
	spares = Rank(group, spares)
	return spares[(slices.IndexFunc(spares, named(m.Standby))+1)%len(spares)].Name
}
