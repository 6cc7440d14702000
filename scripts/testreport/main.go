// Command testreport reads the output of go test -json, prints what failed or was skipped, and
// exits with 1 if anything did or was.
package main

import (
	"bufio"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"os"
)

// testID names a test, or a package if Test is empty.
type testID struct{ Package, Test string }

type testEvent struct {
	testID
	Action, Output string
	Elapsed        float64
}

func main() {
	verbose := flag.Bool("v", false, "print the output of passing tests too")
	flag.Parse()
	text := func(s string) { fmt.Print(s) }
	if !report(os.Stdin, text, *verbose) {
		os.Exit(1)
	}
}

// report passes its text to show, and returns whether every test ran and passed.
func report(events io.Reader, show func(string), verbose bool) bool {
	output := map[testID]string{}
	tests := map[string]int{}
	packageFailed := false
	lines := bufio.NewScanner(events)
	for lines.Scan() {
		var e testEvent
		if json.Unmarshal(lines.Bytes(), &e) != nil {
			show(lines.Text() + "\n")
			continue
		}
		switch {
		case e.Action == "build-output", e.Action == "output" && verbose:
			show(e.Output)
		case e.Action == "output":
			output[e.testID] += e.Output
		case e.Action != "pass" && e.Action != "fail" && e.Action != "skip":
		case e.Test != "":
			tests[e.Action]++
			if e.Action != "pass" {
				show(output[e.testID])
			}
			delete(output, e.testID)
		case e.Action == "fail":
			packageFailed = true
			// Tests that a panic or timeout cut short never report an end.
			for id, text := range output {
				if id.Package == e.Package && id.Test != "" {
					show(text)
				}
			}
			show(output[e.testID])
		case e.Action == "pass" && !verbose:
			show(fmt.Sprintf("ok  \t%s\t%.1fs\n", e.Package, e.Elapsed))
		}
	}
	if err := lines.Err(); err != nil {
		show(err.Error() + "\n")
		return false
	}
	show(fmt.Sprintf("%d passed, %d failed, %d skipped\n", tests["pass"], tests["fail"], tests["skip"]))
	if tests["skip"] > 0 {
		show("FAIL: no test may be skipped\n")
	}
	return !packageFailed && tests["fail"] == 0 && tests["skip"] == 0
}
