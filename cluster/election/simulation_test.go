package election_test

import (
	"testing"
	"time"

	. "github.com/sqlsync-io/sqlsync/cluster/election"
	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/testdb"
)

// rules are those that a test may replace.
type rules struct {
	decide     func(View) Decision
	succeed    func(View) Lease
	advance    func(Lease, Progress) Lease
	safe       func(Progress) event.Position
	mayDiscard func(View) bool
	validity   time.Duration
}

var realRules = rules{Decide, Succeed, Advance, Progress.Safe, MayDiscard, Validity}

func schedules() uint64 {
	if testdb.Full() {
		return 50_000
	}
	return 2000
}

func TestRandomFaultsBreakNoPromise(t *testing.T) {
	takeovers := map[Origin]int{}
	for seed := range schedules() {
		w := simulate(realRules, seed)
		if w.broken != nil {
			t.Fatalf("schedule %d: %s %s", seed, w.broken.promise, w.broken.detail)
		}
		for origin, count := range w.takeovers {
			takeovers[origin] += count
		}
	}
	t.Logf("%d schedules; takeovers from a queue: %d, from what was delivered: %d", schedules(), takeovers[OwnQueue], takeovers[Delivered])
	if least := int(schedules() / 4); takeovers[OwnQueue] < least || takeovers[Delivered] < least {
		t.Fatal("the schedules are too mild to show much")
	}
}

// misled returns a rule that is given a view with one fact changed.
func misled[Result any](rule func(View) Result, change func(*View)) func(View) Result {
	return func(v View) Result {
		change(&v)
		return rule(v)
	}
}

func TestSimulationFailsWithoutARule(t *testing.T) {
	for _, test := range []struct {
		without, breaks string
		remove          func(*rules)
	}{
		{"waiting for expiry", twoActives, func(r *rules) {
			r.decide = misled(Decide, func(v *View) { v.Remaining = -time.Hour })
		}},
		{"relying on a lease for less than it lasts", twoActives, func(r *rules) { r.validity = TTL + TTL/10 }},
		{"an epoch above the lease's", twoActives, func(r *rules) {
			r.succeed = misled(Succeed, func(v *View) { v.Lease.Epoch = 0 })
		}},
		{"an epoch above the target's", noRecovery, func(r *rules) {
			r.succeed = misled(Succeed, func(v *View) { v.Disk.Epoch = 0 })
		}},
		{"a second copy before a release", lostEvent, func(r *rules) {
			r.safe = func(p Progress) event.Position { return p.Head }
			r.advance = func(l Lease, p Progress) Lease {
				l.Released = max(l.Released, p.Head)
				return Advance(l, p)
			}
		}},
		{"writing a release into the lease", acrossGap, func(r *rules) {
			r.advance = func(l Lease, p Progress) Lease {
				next := Advance(l, p)
				next.Released = max(l.Released, next.Delivered)
				return next
			}
		}},
		{"comparing the queue with what is released", acrossGap, func(r *rules) {
			r.decide = misled(Decide, func(v *View) { v.Disk.Head = max(v.Disk.Head, v.Lease.Released) })
		}},
		{"comparing what is delivered with what is released", acrossGap, func(r *rules) {
			r.decide = misled(Decide, func(v *View) { v.Lease.Delivered = v.Lease.Released })
		}},
		{"a first member's queue going before empty ones", acrossGap, func(r *rules) {
			r.decide = misled(Decide, func(v *View) {
				if !v.Lease.Exists() {
					v.Members = nil
				}
			})
		}},
		{"a former standby keeping its queue", lostEvent, func(r *rules) {
			r.mayDiscard = misled(MayDiscard, func(v *View) { v.Disk.Head = 0 })
		}},
		{"a holder that has restarted keeping its queue", lostEvent, func(r *rules) {
			r.mayDiscard = misled(MayDiscard, func(v *View) {
				if v.Lease.Holder != v.Self {
					v.Lease.Holder.Name = "another"
				}
			})
		}},
	} {
		t.Run(test.without, func(t *testing.T) {
			r := realRules
			test.remove(&r)
			for seed := range schedules() {
				if broken := simulate(r, seed).broken; broken != nil && broken.promise == test.breaks {
					t.Logf("schedule %d: %s %s", seed, broken.promise, broken.detail)
					return
				}
			}
			t.Fatalf("no schedule shows %q", test.breaks)
		})
	}
}
