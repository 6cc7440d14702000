package mirror

import (
	"bytes"
	"testing"

	"pgregory.net/rapid"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/eventqueue"
)

// Two members swap roles at random moments, so that each captures what the other has captured
// too, in other blocks or in equal ones with other content.
func TestStandbyKeepsWhatItAcknowledgedThroughCutsRestartsAndTakeovers(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		options := eventqueue.Options{MaxMemory: rapid.SampledFrom([]int64{1, 0}).Draw(t, "memory")}
		active, standby := newMember(t, options), newMember(t, options)
		q, epoch := active.take(), uint64(1)
		check(t, q.SetCursor("c", eventqueue.Cursor{}), q.SetCaptured([]event.TableName{table.TableName}, 0))
		s := mirror(t, q, epoch, standby.address)
		s.catchUp()

		var acknowledged event.Position
		for range 30 {
			acknowledged = max(acknowledged, s.Status().Acknowledged.Position)
			switch rapid.SampledFrom([]string{"capture", "capture", "capture", "capture", "deliver", "stop", "cut", "away", "restart", "take over", "take over", "compare"}).Draw(t, "action") {
			case "capture":
				capture(t, q, rapid.IntRange(1, 2).Draw(t, "transactions"), rapid.SampledFrom([]int{0, 0, 3}).Draw(t, "pieces"),
					rapid.SampledFrom([]int{10, 10, 700_000}).Draw(t, "size"), byte(epoch))
			case "deliver":
				cursor, _ := q.Cursor("c")
				deliver(t, q, max(cursor.Position, min(q.Head().Position, cursor.Position+event.Position(rapid.IntRange(1, 4).Draw(t, "by")))))
			case "stop":
				check(t, q.SetStopped("c", rapid.Bool().Draw(t, "stopped")))
			case "away":
				s.stop()
			case "cut":
				s.stop()
				s = mirror(t, q, epoch, standby.address)
			case "restart":
				standby.restart()
			case "take over":
				active, standby = standby, active
				q = active.take()
				acknowledged = max(acknowledged, s.Status().Acknowledged.Position)
				s.stop()
				standby.store.Load().Follow()
				epoch++
				check(t, active.store.Load().RaiseEpoch(epoch))
				s = mirror(t, q, epoch, standby.address)
			case "compare":
				s.stop()
				s = mirror(t, q, epoch, standby.address)
				s.catchUp()
				checkSame(t, q, standby.take())
				standby.store.Load().Follow()
			}
			for _, m := range []*member{active, standby} {
				h := m.holding()
				if h.Head.Position < acknowledged || !h.Complete || h.Head.Position > 0 && !bytes.Equal(h.Head.State, stateAt(h.Head.Position)) {
					t.Fatalf("%d was acknowledged, and a member holds %+v", acknowledged, h)
				}
			}
		}
		s.stop()
		mirror(t, q, epoch, standby.address).catchUp()
		checkSame(t, q, standby.take())
	})
}
