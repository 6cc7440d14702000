package connection

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
)

type recorder []string

func (r *recorder) note(call string, old State, c *Connection) {
	*r = append(*r, fmt.Sprintf("%s %s>%s", call, old, c.State()))
}
func (r *recorder) ReachedAlive(old State, c *Connection)     { r.note("alive", old, c) }
func (r *recorder) ReachedAliveSync(old State, c *Connection) { r.note("sync", old, c) }
func (r *recorder) ReachedPolling(old State, c *Connection)   { r.note("polling", old, c) }
func (r *recorder) ReachedDead(old State, c *Connection)      { r.note("dead", old, c) }

var errLost = errors.New("lost")

func TestListenersHearEachChangeOnceInOrder(t *testing.T) {
	var calls recorder
	c := New("db", &calls)
	c.CaughtUp()
	for _, step := range []func(){c.Connected, c.CaughtUp, c.Connected, c.CaughtUp} {
		step()
	}
	for _, err := range []error{errLost, Rejected(errLost)} {
		if IsFatal(c.Failed(err)) {
			t.Errorf("%v was fatal on a connection that has been alive", err)
		}
	}
	c.Connected()
	c.CaughtUp()
	if err := c.Failed(Fatal(errLost)); !IsFatal(err) || !errors.Is(c.Err(), errLost) {
		t.Errorf("got %v and %v", err, c.Err())
	}
	c.Connected()
	want := []string{
		"alive undefined>alive", "sync alive>alive", "polling alive>polling",
		"alive polling>alive", "sync alive>alive", "dead alive>dead", "alive dead>alive",
	}
	if !slices.Equal(calls, want) || c.Err() != nil {
		t.Errorf("got %q and %v", calls, c.Err())
	}
}

func TestRejectionIsFatalIfNeverAlive(t *testing.T) {
	c := New("db")
	if err := c.Failed(fmt.Errorf("connect: %w", Rejected(errLost))); !IsFatal(err) || c.State() != Dead {
		t.Errorf("got %v in state %s", err, c.State())
	}
}

func TestExponentialDelayDoublesUpToItsLimit(t *testing.T) {
	delay := ExponentialDelay{Initial: time.Second, Max: 5 * time.Second}
	for failures, most := range map[int]time.Duration{0: 1, 1: 1, 2: 2, 3: 4, 4: 5, 64: 5, 1 << 30: 5} {
		if got := delay.Delay(failures); got > most*time.Second || got < most*time.Second/2 {
			t.Errorf("%v after %d failures", got, failures)
		}
	}
}

func TestDialStartsAtTheAddressThatLastAnswered(t *testing.T) {
	chooser, credentials := NewRotation("a", "b", "c"), Credentials{"user", "secret"}
	for _, c := range []struct{ up, tried string }{{"b", "ab"}, {"b", "b"}, {"a", "bca"}, {"", "abc"}} {
		tried := ""
		conn, err := Dial(t.Context(), chooser, credentials, func(address string, given Credentials) (string, error) {
			if tried += address; address != c.up || given != credentials {
				return "", errLost
			}
			return address, nil
		})
		if conn != c.up || tried != c.tried || errors.Is(err, errLost) != (c.up == "") {
			t.Errorf("with %q up: tried %q, got %q, %v", c.up, tried, conn, err)
		}
	}
}

func TestCredentialsPrintWithoutThePassword(t *testing.T) {
	c := Credentials{"user", "secret"}
	if text := fmt.Sprintf("%v %+v %s", c, c, &c); strings.Contains(text, "secret") {
		t.Error(text)
	}
}

func TestARotationLearnsABoundedNumberOfAddresses(t *testing.T) {
	r := NewRotation("a")
	r.Learn("b", "a", "b")
	if got := r.Candidates(); !slices.Equal(got, []string{"a", "b"}) {
		t.Errorf("the candidates are %v", got)
	}
	for i := range 1000 {
		r.Learn(strconv.Itoa(i))
	}
	if n := len(r.Candidates()); n != maxLearned {
		t.Errorf("there are %d candidates", n)
	}
}
