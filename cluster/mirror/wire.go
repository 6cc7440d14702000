// Package mirror copies the active node's queue to its standby.
//
// The Sender offers a group, and the Receiver answers with the end of its queue. If the very same
// blocks lead there in both queues, the standby goes on from it. Otherwise it is refilled beside
// its old queue, from what every listener has passed, or from the first block that is retained.
// It is sent the parked transactions that it lacks. Then blocks and updates of the record flow one
// way, and acknowledgements of what is synced the other.
package mirror

import (
	"bufio"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/eventqueue"
)

// Route is the path of the Receiver on a member's link.
const Route = "/mirror"

// A frame is a kind, a big-endian uint32 length, and that many bytes. Every version keeps this,
// and the version of an offer and the refusal of a greeting.
const (
	wireVersion = 1

	kindMessage = 'm' // JSON
	kindState   = 's' // the state of a write, whose block is the next frame
	kindBlock   = 'b' // empty where only the state changes

	maxMessage = 64 << 20
	maxBlock   = event.MaxEventSize + maxMessage

	// The sender keeps within this window of unacknowledged writes, which the receiver has room
	// for. So the cursors that would free a full standby's disk never wait behind blocks.
	windowWrites = 4096
	windowBytes  = 16 << 20
	// batchBytes is about the most that is sent, or synced, at once.
	batchBytes = 4 << 20
)

// Offer says who wants to mirror what.
type Offer struct {
	Group, Stream string
	// Sender is the name of the active node.
	Sender string
	Epoch  uint64
}

// hello is the sender's first message.
type hello struct {
	Version int
	Offer
	// Head bounds all that the source may have been told to forget so far.
	Head event.Position
}

// greeting is the receiver's first message.
type greeting struct {
	Refusal string
	Epoch   uint64
	Oldest  event.Position
	End     eventqueue.Place
	// Parcels lists the parked transactions that it has.
	Parcels []event.Position
}

// update is each later message of the sender, and its heartbeat.
type update struct {
	// Refill, in the first update only, is where a new queue starts.
	Refill *eventqueue.Place `json:",omitempty"`
	// Parcels, in the first update only, lists the parked transactions whose blocks follow it.
	Parcels []event.Position `json:",omitempty"`
	// Shared is in the first update, and then whenever it has changed.
	Shared    json.RawMessage `json:",omitempty"`
	Positions map[string]event.Position
	Delivered event.Position
	Serial    uint64
}

// ack is each later message of the receiver, and its heartbeat.
type ack struct {
	Written tally
	// Serial is that of the last update that is adopted.
	Serial uint64
	// Holds is nil during a refill, which a crash would lose.
	Holds   *eventqueue.Place
	Paused  string
	Failure string // ends the session
}

// tally counts a session's writes.
type tally struct{ Writes, Bytes int }

func (t *tally) add(w eventqueue.Write) { t.Writes, t.Bytes = t.Writes+1, t.Bytes+w.Block.Size() }

// wire frames a stream. One goroutine may read while another writes.
type wire struct {
	in  *bufio.Reader
	out *bufio.Writer // keeps its first error for Flush
}

func newWire(stream io.ReadWriter) wire {
	return wire{bufio.NewReader(stream), bufio.NewWriterSize(stream, 16<<10)}
}

func (w wire) put(kind byte, data []byte) {
	_, _ = w.out.Write(binary.BigEndian.AppendUint32(append(w.out.AvailableBuffer(), kind), uint32(len(data))))
	_, _ = w.out.Write(data)
}

func (w wire) sendWrites(writes []eventqueue.Write) error {
	for _, write := range writes {
		w.put(kindState, write.State)
		w.put(kindBlock, write.Block)
	}
	return w.out.Flush()
}

func send[M hello | greeting | update | ack](w wire, message M) error {
	data, err := json.Marshal(message)
	if err != nil {
		return err
	}
	w.put(kindMessage, data)
	return w.out.Flush()
}

// take returns the next frame, which must be of that kind, or nil if it is empty.
func (w wire) take(kind byte, limit uint32) ([]byte, error) {
	var header [5]byte
	if _, err := io.ReadFull(w.in, header[:]); err != nil {
		return nil, err
	}
	size := binary.BigEndian.Uint32(header[1:])
	if header[0] != kind || size > limit {
		return nil, fmt.Errorf("the mirror got an unexpected frame (kind %d, %d bytes): run the same version of sqlsync on all members", header[0], size)
	}
	if size == 0 {
		return nil, nil
	}
	data := make([]byte, size)
	_, err := io.ReadFull(w.in, data)
	return data, err
}

func receive[M hello | greeting | update | ack](w wire) (message M, err error) {
	data, err := w.take(kindMessage, maxMessage)
	if err == nil {
		err = json.Unmarshal(data, &message)
	}
	return message, err
}

func (w wire) receiveWrite() (write eventqueue.Write, err error) {
	if write.State, err = w.take(kindState, maxMessage); err != nil {
		return write, err
	}
	write.Block, err = w.receiveBlock()
	return write, err
}

func (w wire) receiveBlock() (block event.Block, err error) {
	if block, err = w.take(kindBlock, maxBlock); err != nil || block == nil {
		return nil, err
	}
	return block, block.Check()
}
