package client

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"slices"
)

// DefaultPublishStoreSize is the bytes of writes that a store holds if it is given no other limit.
const DefaultPublishStoreSize = 32 << 20

// PublishStore keeps writes until the group has persisted them. A Client calls its methods one at
// a time, except for Sync.
type PublishStore interface {
	// Publisher is the name under which the group counts this store's writes, and that no other
	// store has. It must pass wire.ValidName.
	Publisher() string
	// Last is the highest sequence number that was ever appended.
	Last() uint64
	// Append adds a write, or returns ErrStoreFull.
	Append(w Write) error
	// Pending returns the writes, oldest first. Later calls must leave the slice as it is.
	Pending() []Write
	// Sync makes what was appended as durable as the publisher's name is. It comes before a send.
	Sync() error
	// Discard removes the writes up to a sequence number, and Erase just those that are named.
	Discard(through uint64) error
	Erase(sequences ...uint64) error
}

// MemoryPublishStore is the default PublishStore. It outlasts a connection, but not its process.
type MemoryPublishStore struct {
	publisher   string
	last        uint64
	writes      []Write
	size, limit int
}

// NewMemoryPublishStore returns the store of a new publisher. A limit of zero is the default.
func NewMemoryPublishStore(limit int) *MemoryPublishStore {
	return &MemoryPublishStore{publisher: rand.Text(), limit: cmp.Or(limit, DefaultPublishStoreSize)}
}

// Publisher implements PublishStore.
func (m *MemoryPublishStore) Publisher() string { return m.publisher }

// Last implements PublishStore.
func (m *MemoryPublishStore) Last() uint64 { return m.last }

// Pending implements PublishStore.
func (m *MemoryPublishStore) Pending() []Write { return slices.Clip(m.writes) }

// Sync implements PublishStore.
func (m *MemoryPublishStore) Sync() error { return nil }

// Append implements PublishStore.
func (m *MemoryPublishStore) Append(w Write) error {
	err := m.checkRoom(w)
	if err == nil {
		m.add(w)
	}
	return err
}

func (m *MemoryPublishStore) checkRoom(w Write) error {
	if m.size+w.size() > m.limit {
		return fmt.Errorf("%w: %d writes wait to be published, and its limit is %d bytes: try again once the group takes them, or raise the limit", ErrStoreFull, len(m.writes), m.limit)
	}
	return nil
}

func (m *MemoryPublishStore) add(w Write) {
	m.writes, m.size, m.last = append(m.writes, w), m.size+w.size(), max(m.last, w.Sequence)
}

// Discard implements PublishStore.
func (m *MemoryPublishStore) Discard(through uint64) error {
	for len(m.writes) > 0 && m.writes[0].Sequence <= through {
		m.writes, m.size = m.writes[1:], m.size-m.writes[0].size()
	}
	if len(m.writes) == 0 {
		m.writes = nil
	}
	return nil
}

// Erase implements PublishStore.
func (m *MemoryPublishStore) Erase(sequences ...uint64) error {
	sequences = slices.Sorted(slices.Values(sequences))
	m.writes = slices.DeleteFunc(slices.Clone(m.writes), func(w Write) bool {
		_, named := slices.BinarySearch(sequences, w.Sequence)
		if named {
			m.size -= w.size()
		}
		return named
	})
	return nil
}
