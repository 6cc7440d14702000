package main

import (
	"os"
	"reflect"
	"strings"
	"testing"
)

func TestOnlyRatiosAreRead(t *testing.T) {
	page := "## Copy\n\n| Peer | Time | Ratio |\n|---|--:|--:|\n| `a \\| b` | 3 s | 0.5× |\n| c | 1 s | none |\n\n| Job | Time | Rows |\n|---|---|---|\n| d | 1 | 2 |\n"
	if got, want := panelsOf(page), []panel{{"Copy", []bar{{"a | b", 0.5}}}}; !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestTheChartShowsThePagesFigures(t *testing.T) {
	read := func(path string) string {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		return string(text)
	}
	var chart strings.Builder
	if err := draw(&chart, panelsOf(read("../../docs/performance.md"))); err != nil {
		t.Fatal(err)
	}
	if chart.String() != read("../../docs/performance.svg") {
		t.Error("the chart is out of date; run: go run ./bench/chart < docs/performance.md > docs/performance.svg")
	}
}
