package election_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	. "github.com/sqlsync-io/sqlsync/cluster/election"
	"github.com/sqlsync-io/sqlsync/event"
)

// scenarioGroup ranks the nodes a, b, c and d in that order.
const scenarioGroup = "videos"

// facts are the words of a line: "name=value", or a bare "name".
type facts map[string]string

// scenario is the state that a file in testdata/elections builds up. Its README has the grammar.
type scenario struct {
	t     *testing.T
	nodes map[string]facts
	lease facts
}

var knownFacts = strings.Fields(`holder standby left released mirrored delivered unstarted
	queue incomplete active gone unwilling restarted other-key other-stream watched awaits-peers
	current connected failing`)

func (s *scenario) parse(words []string) facts {
	f := facts{}
	for _, word := range words {
		name, value, _ := strings.Cut(word, "=")
		if f[name] = value; !slices.Contains(knownFacts, name) {
			s.t.Fatalf("unknown word %q", word)
		}
	}
	return f
}

func (f facts) has(name string) bool {
	_, ok := f[name]
	return ok
}

func value[T any](s *scenario, f facts, name string, parse func(string) (T, error), otherwise T) T {
	if !f.has(name) {
		return otherwise
	}
	parsed, err := parse(f[name])
	if err != nil {
		s.t.Fatal(err)
	}
	return parsed
}

func (s *scenario) position(f facts, name string) event.Position {
	return event.Position(value(s, f, name, strconv.Atoi, 0))
}

func (s *scenario) member(name string) Member {
	f := s.nodes[name]
	m := Member{ID: ID{Name: name}, CanHost: !f.has("unwilling"), Started: f.has("queue"), Active: f.has("active")}
	if f.has("restarted") {
		m.Instance = "second"
	}
	return m
}

func (s *scenario) view(name string) View {
	f, l := s.nodes[name], s.lease
	v := View{
		Group: scenarioGroup, Self: s.member(name).ID, KnowsKey: !f.has("other-key"), AwaitsPeers: f.has("awaits-peers"),
		Disk:    Disk{Stream: "ours", Started: f.has("queue"), Complete: !f.has("incomplete"), Head: s.position(f, "queue")},
		Watched: value(s, f, "watched", time.ParseDuration, time.Hour), Remaining: value(s, l, "left", time.ParseDuration, 0),
	}
	if f.has("other-stream") {
		v.Disk.Stream = "theirs"
	}
	if len(l) > 0 {
		v.Lease = Lease{
			Revision: 1, Holder: ID{Name: l["holder"]}, Standby: l["standby"], Stream: "ours", Started: !l.has("unstarted"),
			Released: s.position(l, "released"), Mirrored: s.position(l, "mirrored"), Delivered: s.position(l, "delivered"),
		}
	}
	for name, f := range s.nodes {
		if !f.has("gone") {
			v.Members = append(v.Members, s.member(name))
		}
	}
	return v
}

func (s *scenario) decision(name string) string {
	v := s.view(name)
	switch d := Decide(v); {
	case MayDiscard(v):
		return "discards its queue"
	case d.Obstacle != 0:
		return "cannot: " + map[Obstacle]string{OtherKey: "other key", OtherStream: "other stream", Gap: "gap", QueueElsewhere: "queue elsewhere"}[d.Obstacle]
	case !d.Take():
		return fmt.Sprint("waits ", d.Wait)
	default:
		return "takes over from " + map[Origin]string{OwnQueue: "its queue", Delivered: "delivered", Scratch: "scratch"}[d.Origin]
	}
}

// run carries out the part of a line before the arrow, and returns what belongs after it.
func (s *scenario) run(words []string) string {
	switch words[0] {
	case "node":
		s.nodes[words[1]] = s.parse(words[2:])
	case "lease":
		s.lease = s.parse(words[1:])
	case "decide":
		return s.decision(words[1])
	case "standby":
		f := s.parse(words[2:])
		mirror := Mirror{Standby: f["current"], Connected: f.has("connected"), FailingFor: value(s, f, "failing", time.ParseDuration, 0)}
		return ChooseStandby(scenarioGroup, words[1], s.view(words[1]).Members, mirror)
	case "release":
		f := s.parse(words[1:])
		return fmt.Sprint(uint64(Progress{Head: s.position(f, "queue"), Mirrored: s.position(f, "mirrored"), Delivered: s.position(f, "delivered")}.Safe()))
	default:
		s.t.Fatalf("unknown command %q", words[0])
	}
	return ""
}

func TestScenarios(t *testing.T) {
	files, err := filepath.Glob("../../testdata/elections/*.txt")
	if err != nil || len(files) == 0 {
		t.Fatalf("found no scenarios: %v", err)
	}
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) {
			text, err := os.ReadFile(file)
			if err != nil {
				t.Fatal(err)
			}
			s := &scenario{t: t, nodes: map[string]facts{}}
			for i, line := range strings.Split(string(text), "\n") {
				line, _, _ = strings.Cut(line, "#")
				command, want, _ := strings.Cut(line, "->")
				if words := strings.Fields(command); len(words) > 0 {
					if got := s.run(words); got != strings.TrimSpace(want) {
						t.Errorf("line %d: %s: got %q", i+1, line, got)
					}
				}
			}
		})
	}
}

func TestGroupsSpreadAndStayWhenANodeGoes(t *testing.T) {
	members := []Member{{ID: ID{Name: "a"}, CanHost: true}, {ID: ID{Name: "b"}, CanHost: true}, {ID: ID{Name: "c"}, CanHost: true}}
	groups := map[string]int{}
	for i := range 300 {
		group := fmt.Sprint("group", i)
		first := Rank(group, members)[0].Name
		if groups[first]++; first != "c" && Others(group, members, "c")[0].Name != first {
			t.Fatalf("%s leaves %s when c goes", group, first)
		}
	}
	if min(groups["a"], groups["b"], groups["c"]) < 75 {
		t.Fatalf("groups for each node: %v", groups)
	}
}

func TestEligibleNodesHostDataInTheServerGroup(t *testing.T) {
	labels := []string{"SG1"}
	if !Eligible(true, labels, "SG1") || !Eligible(true, nil, "") || Eligible(true, labels, "SG2") || Eligible(false, labels, "SG1") {
		t.Fatal("wrong eligibility")
	}
}

func TestNewStandbyHasAcknowledgedNothing(t *testing.T) {
	lease := Lease{Standby: "b", Mirrored: 7}
	if same, other := lease.WithStandby("b"), lease.WithStandby("c"); same.Mirrored != 7 || other.Mirrored != 0 {
		t.Fatalf("got %+v and %+v", same, other)
	}
}
