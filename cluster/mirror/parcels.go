package mirror

import (
	"cmp"
	"errors"
	"slices"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/eventqueue"
)

// lackedParcels returns the parked transactions that a standby must be sent. It packs all later
// ones from its own blocks.
func lackedParcels(queue *eventqueue.Queue, record eventqueue.Record, held []event.Position) (lacked []event.Position) {
	for _, letter := range record.Letters {
		_, has := slices.BinarySearch(held, letter.Position)
		if _, packed := queue.Parcel(letter.Position); packed && !has {
			lacked = append(lacked, letter.Position)
		}
	}
	slices.Sort(lacked)
	return slices.Compact(lacked)
}

func (f *feed) sendParcel(position event.Position) error {
	r, err := f.queue.ReadParcel(position)
	if err != nil {
		return err
	}
	defer r.Close()
	for {
		block, ok, err := r.Next()
		if !ok {
			return err
		}
		f.wire.put(kindBlock, block)
		if err := f.wire.out.Flush(); err != nil {
			return f.lost(err)
		}
	}
}

func (in *intake) receiveParcel(position event.Position) error {
	return in.queue.StoreParcel(position, func() (event.Block, error) {
		block, err := in.wire.receiveBlock()
		if block == nil {
			return nil, cmp.Or(err, errors.New("the mirror got a dead letter without its end"))
		}
		return block, err
	})
}
