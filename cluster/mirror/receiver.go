package mirror

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sqlsync-io/sqlsync/cluster/link"
	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/eventqueue"
	"github.com/sqlsync-io/sqlsync/internal/flow"
)

const ackInterval = link.Silence / 5

// Receiver is the handler of Route. It serves all of a node's groups.
type Receiver struct {
	// Admit returns the store of the offered group, or says why the node cannot be its standby.
	// It must make sure that the store is of the offered stream.
	Admit func(Offer) (*Store, error)
	Log   *slog.Logger
}

func (r *Receiver) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	stream, err := link.Accept(w, request)
	if err == nil {
		err = r.serve(request.Context(), stream)
	}
	// The sender is told, and is the one that warns.
	r.log().Debug("mirroring to this node has ended", "cause", err)
}

func (r *Receiver) log() *slog.Logger { return cmp.Or(r.Log, slog.New(slog.DiscardHandler)) }

func (r *Receiver) serve(ctx context.Context, stream io.ReadWriteCloser) error {
	w := newWire(stream)
	hello, err := receive[hello](w)
	if err != nil {
		return err
	}
	refuse := func(cause error, epoch uint64) error {
		return errors.Join(cause, send(w, greeting{Refusal: cause.Error(), Epoch: epoch}))
	}
	if hello.Version != wireVersion {
		return refuse(fmt.Errorf("it mirrors in format %d, not %d: run the same version of sqlsync on all members", wireVersion, hello.Version), 0)
	}
	store, err := r.Admit(hello.Offer)
	if err != nil {
		return refuse(err, 0)
	}
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	queue, err := store.admit(hello.Offer, end)
	if err != nil {
		return refuse(err, store.Holding().Epoch)
	}
	defer store.dismiss()

	in := &intake{
		wire: w, store: store, intakeState: intakeState{queue: queue}, log: r.log().With("group", hello.Group),
		// The old queue may be the second copy of anything up to both heads.
		replaceAt: min(hello.Head, queue.Head().Position),
		writes:    make(chan eventqueue.Write, windowWrites), progress: flow.NewBell(),
	}
	if err := send(w, greeting{Epoch: hello.Epoch, Oldest: queue.Oldest(), End: queue.End(), Parcels: queue.Parcels()}); err != nil {
		return err
	}
	in.report()
	var running sync.WaitGroup
	running.Go(func() { end(in.read(ctx)) })
	running.Go(func() { end(in.write(ctx)) })
	end(in.acknowledge(ctx))
	_ = send(w, ack{Failure: context.Cause(ctx).Error()}) // the sender may be gone
	_ = stream.Close()                                    // only to end the read
	running.Wait()
	if in.refilling {
		return errors.Join(context.Cause(ctx), store.discard(in.queue))
	}
	return errors.Join(context.Cause(ctx), in.queue.DropTail())
}

// intake is the receiver's side of a session. It reads the next blocks while it syncs the last.
type intake struct {
	wire      wire
	store     *Store
	log       *slog.Logger
	replaceAt event.Position
	writes    chan eventqueue.Write
	progress  flow.Bell
	// reported spares the acknowledgements mu, which a slow disk may hold for longer than the
	// sender waits for one.
	reported atomic.Pointer[intakeState]

	mu     sync.Mutex
	record eventqueue.Record
	intakeState
}

type intakeState struct {
	queue     *eventqueue.Queue
	refilling bool // queue is a draft
	begun     bool // the first update is adopted, with its parcels
	serial    uint64
	written   tally
}

// report has the state acknowledged. The caller holds mu.
func (in *intake) report() {
	in.reported.Store(new(in.intakeState))
	in.progress.Ring()
}

func (in *intake) read(ctx context.Context) error {
	for first := true; ; first = false {
		kind, err := in.wire.in.Peek(1)
		if err != nil {
			return err
		}
		if first || kind[0] == kindMessage {
			u, err := receive[update](in.wire)
			if err == nil {
				err = in.adopt(u)
			}
			if err == nil && first {
				err = in.begin(u.Parcels)
			}
			if err != nil {
				return err
			}
			continue
		}
		write, err := in.wire.receiveWrite()
		if err != nil {
			return err
		}
		select {
		case in.writes <- write:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (in *intake) adopt(u update) (err error) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if u.Refill != nil && !in.begun {
		draft, err := in.store.draft(*u.Refill)
		if err != nil {
			return err
		}
		in.queue, in.refilling = draft, true
		in.log.Debug("refilling the standby's queue", "from", u.Refill.Position, "replaces_at", in.replaceAt)
	}
	if oldest := in.queue.Oldest(); u.Delivered < oldest {
		return fmt.Errorf("a listener went back to position %d, and the queue starts at %d, so it will be refilled", u.Delivered, oldest)
	}
	if u.Shared != nil || !in.begun {
		if in.record, err = eventqueue.ParseShared(u.Shared); err != nil {
			return err
		}
	}
	for name, cursor := range in.record.Cursors {
		cursor.Position = u.Positions[name]
		in.record.Cursors[name] = cursor
	}
	if err := in.queue.Adopt(in.record); err != nil {
		return err
	}
	if u.Serial != in.serial {
		in.serial = u.Serial
		in.report()
	}
	return nil
}

// begin gets the dead letters' transactions, without which the queue is no second copy. No block
// has come yet, so nothing else changes the intake.
func (in *intake) begin(parcels []event.Position) error {
	if in.refilling {
		if err := in.queue.Inherit(in.store.current()); err != nil {
			return err
		}
	}
	for _, position := range parcels {
		if err := in.receiveParcel(position); err != nil {
			return err
		}
	}
	in.mu.Lock()
	defer in.mu.Unlock()
	defer in.report()
	err := in.finishRefill()
	in.begun = err == nil
	return err
}

// finishRefill replaces the old queue once the draft can stand in for it. The caller holds mu,
// and the draft ends with a whole transaction.
func (in *intake) finishRefill() error {
	if !in.refilling || in.queue.Head().Position < in.replaceAt {
		return nil
	}
	in.store.mu.Lock()
	defer in.store.mu.Unlock()
	if err := in.store.promote(in.queue); err != nil {
		return err
	}
	in.queue, in.refilling = in.store.queue, false
	return nil
}

// write syncs whatever has arrived in one go.
func (in *intake) write(ctx context.Context) error {
	for {
		var batch []eventqueue.Write
		select {
		case write := <-in.writes:
			batch = append(batch, write)
		case <-ctx.Done():
			return ctx.Err()
		}
		in.mu.Lock()
		queue, refilling, written := in.queue, in.refilling, in.written
		in.mu.Unlock()

		// A refill's last block ends its batch, since the swap would drop an unfinished transaction.
		completes := func(b event.Block) bool {
			return refilling && b != nil && !b.Continues() && b.Through() >= in.replaceAt
		}
		last, limit := batch[0], written.Bytes+batchBytes
		for written.add(last); len(in.writes) > 0 && written.Bytes < limit && !completes(last.Block); written.add(last) {
			last = <-in.writes
			batch = append(batch, last)
		}
		if err := queue.Append(ctx, batch); err != nil {
			return err
		}
		in.mu.Lock()
		in.written = written
		err := in.finishRefill()
		in.report()
		in.mu.Unlock()
		if err != nil {
			return err
		}
	}
}

func (in *intake) acknowledge(ctx context.Context) error {
	ticker := time.NewTicker(ackInterval)
	defer ticker.Stop()
	for {
		select {
		case <-in.progress:
		case <-ticker.C:
		case <-ctx.Done():
			return ctx.Err()
		}
		s := in.reported.Load()
		a := ack{Written: s.written, Serial: s.serial, Paused: s.queue.Stats().Paused}
		if end := s.queue.End(); s.begun && !s.refilling {
			a.Holds = &end
		}
		if err := send(in.wire, a); err != nil {
			return err
		}
	}
}
