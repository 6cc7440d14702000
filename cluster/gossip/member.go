package gossip

import (
	"encoding/binary"
	"encoding/hex"
	"maps"
	"slices"
	"time"
)

// Profile is what a member's configuration says of it.
type Profile struct {
	HostData     bool     `json:"host_data,omitempty"`
	ServerGroups []string `json:"server_groups,omitempty"`
	// HTTP is the URL at which clients reach the member, if they can.
	HTTP string `json:"http,omitempty"`
	// Digest stands for the definitions of the listener groups.
	Digest string `json:"digest,omitempty"`
}

// GroupState is what a member says of its part in one listener group.
type GroupState struct {
	CanHost bool `json:"can_host,omitempty"`
	// Started is set if the member's disk holds a stream that has begun.
	Started bool `json:"started,omitempty"`
	Active  bool `json:"active,omitempty"`
	Standby bool `json:"standby,omitempty"`
}

// Member is a copy of what is known of one node.
type Member struct {
	Name string
	// Instance differs for each start of a process.
	Instance string
	// Address is where it gossips, and Link where it answers members.
	Address, Link string
	Profile
	Groups map[string]GroupState
}

// announcement is too large for memberlist's meta, and travels in its exchanges of state instead.
type announcement struct {
	Revision uint64 `json:"revision"`
	Profile
	Groups map[string]GroupState `json:"groups"`
}

func (a announcement) clone() announcement {
	a.ServerGroups, a.Groups = slices.Clone(a.ServerGroups), maps.Clone(a.Groups)
	return a
}

// meta is gossiped, and tells who must fetch an announcement. Later versions may only append to it.
type meta struct {
	instance string
	started  int64 // in microseconds by its own clock; only settles who keeps a name
	revision uint64
}

const (
	formatVersion = 1
	instanceSize  = 8
	metaSize      = 1 + instanceSize + 16
)

func (m meta) encode() []byte {
	data, _ := hex.AppendDecode([]byte{formatVersion}, []byte(m.instance)) // it is hexadecimal
	return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(data, uint64(m.started)), m.revision)
}

func decodeMeta(data []byte) meta {
	if len(data) < metaSize {
		return meta{}
	}
	instance, numbers := data[1:1+instanceSize], data[1+instanceSize:]
	return meta{hex.EncodeToString(instance), int64(binary.BigEndian.Uint64(numbers)), binary.BigEndian.Uint64(numbers[8:])}
}

// node is the latest process that had a name.
type node struct {
	meta
	address  string
	said     announcement // its Revision is zero until one has arrived
	departed time.Time    // zero while it is alive
}

func (n *node) alive() bool { return n.departed.IsZero() }
