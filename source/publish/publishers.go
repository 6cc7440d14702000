package publish

import (
	"bytes"
	"encoding/binary"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/sqlsync-io/sqlsync/client/wire"
	"github.com/sqlsync-io/sqlsync/event"
)

const (
	// MaxPublishers is how many publishers' sequence numbers a group remembers.
	MaxPublishers = 1000
	// forgetAfter is how long a publisher must have been quiet before a new one may take its place.
	forgetAfter = 7 * 24 * time.Hour

	stateVersion = 1
)

// publishers is the connector's state, and so is saved and mirrored with the writes that it counts.
type publishers map[string]publisher

type publisher struct {
	sequence uint64
	hour     uint64 // of its last write, since the Unix epoch
	// position is at or past that of its last write. It is not saved.
	position event.Position
}

func hourOf(t time.Time) uint64 { return uint64(t.Unix() / 3600) }

// makeRoom sees to it that the named publisher can be added.
func (ps publishers) makeRoom(name string, now time.Time) error {
	if _, known := ps[name]; known || len(ps) < MaxPublishers {
		return nil
	}
	quietest := slices.MinFunc(slices.Collect(maps.Keys(ps)), func(a, b string) int { return int(ps[a].hour) - int(ps[b].hour) })
	if ps[quietest].hour >= hourOf(now.Add(-forgetAfter)) {
		return refuse(wire.TooMany, "the group has had %d publishers within a week, which is the limit: let each keep its name, or retire it when it ends", MaxPublishers)
	}
	delete(ps, quietest)
	return nil
}

func (ps publishers) encode() []byte {
	state := []byte{stateVersion}
	for name, p := range ps {
		state = append(append(state, byte(len(name))), name...)
		state = binary.AppendUvarint(binary.AppendUvarint(state, p.sequence), p.hour)
	}
	return state
}

var errState = errors.New("the queue's record of publishers is not in a format that this sqlsync reads: run the version that wrote it, or give a group whose source has changed a new data directory")

func decodePublishers(state []byte, at event.Position) (publishers, error) {
	if len(state) == 0 || state[0] != stateVersion {
		return nil, errState
	}
	ps, in := publishers{}, bytes.NewBuffer(state[1:])
	for in.Len() > 0 {
		name := string(in.Next(int(in.Next(1)[0])))
		sequence, sequenceErr := binary.ReadUvarint(in)
		hour, hourErr := binary.ReadUvarint(in)
		if sequenceErr != nil || hourErr != nil {
			return nil, errState
		}
		ps[name] = publisher{sequence, hour, at}
	}
	return ps, nil
}
