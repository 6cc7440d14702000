package cluster_test

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strconv"
	"syscall"
	"testing"

	"github.com/sqlsync-io/sqlsync/internal/testnode"
)

// usage is how much a node holds of each of resources.
type usage [len(resources)]float64

var resources = [...]struct {
	name string
	// warm is what a fresh process may grow to: garbage is collected only near a soft limit.
	warm float64
	// slack is the growth that a change of role, or of the segment in hand, explains.
	slack float64
}{{"MiB of memory", 120, 30}, {"goroutines", 0, 60}, {"file handles", 0, 25}, {"MiB of disk", 0, 130}}

func (n *node) usage() usage {
	number := func(text []byte, name string) float64 {
		match := regexp.MustCompile(`(?m)^` + name + `\s+(\S+)`).FindSubmatch(text)
		if match == nil {
			n.c.Fatalf("%s is missing from: %s", name, text)
		}
		value, err := strconv.ParseFloat(string(match[1]), 64)
		n.c.must(err)
		return value
	}
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", n.PID()))
	n.c.must(err)
	response, err := http.Get("http://" + n.Addr(n.c) + "/metrics")
	n.c.must(err)
	defer response.Body.Close()
	metrics, err := io.ReadAll(response.Body)
	n.c.must(err)
	handles, err := os.ReadDir(fmt.Sprintf("/proc/%d/fd", n.PID()))
	n.c.must(err)
	var disk syscall.Statfs_t
	n.c.must(syscall.Statfs(n.home.DataDir(), &disk))
	return usage{number(status, "RssAnon:") / 1024, number(metrics, "sqlsync_goroutines"), float64(len(handles)),
		float64(disk.Blocks-disk.Bfree) * float64(disk.Bsize) / (1 << 20)}
}

// checkFlat fails the test if even the lowest of the last third's samples is well above the first
// third's highest. A leak raises the floor, and a moment's work does not. The race detector's own
// memory grows, so with it that figure is only shown.
func checkFlat(t *testing.T, samples []usage) {
	third := len(samples) / 3
	if third == 0 {
		return
	}
	for i, resource := range resources {
		series := make([]float64, len(samples))
		for j, sample := range samples {
			series[j] = sample[i]
		}
		first, last := series[:third], series[len(series)-third:]
		t.Logf("%s of the node that was never killed: %.0f to %.0f in the first third, %.0f to %.0f in the last",
			resource.name, slices.Min(first), slices.Max(first), slices.Min(last), slices.Max(last))
		if slices.Min(last) > max(slices.Max(first), resource.warm)+resource.slack && (i > 0 || !testnode.Race()) {
			t.Errorf("%s have grown: %.0f", resource.name, series)
		}
	}
}
