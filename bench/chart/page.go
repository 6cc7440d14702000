package main

import (
	"slices"
	"strconv"
	"strings"
)

// panel is the ratios under one heading.
type panel struct {
	title string
	bars  []bar
}

type bar struct {
	label string
	ratio float64
}

// panelsOf reads each table that has a column named Ratio. A row's first cell is its label.
func panelsOf(page string) (panels []panel) {
	heading, column := "", -1
	for line := range strings.Lines(strings.ReplaceAll(page, "`", "")) {
		if strings.HasPrefix(line, "#") {
			heading = strings.Trim(line, "# \n")
		}
		cells := strings.Split(strings.Trim(line, "| \n"), " | ")
		switch {
		case !strings.HasPrefix(line, "|"):
			column = -1
		case slices.Contains(cells, "Ratio"):
			column = slices.Index(cells, "Ratio")
			panels = append(panels, panel{title: heading})
		case column >= 0 && column < len(cells):
			if ratio, err := strconv.ParseFloat(strings.Trim(cells[column], "×*"), 64); err == nil {
				last := &panels[len(panels)-1]
				last.bars = append(last.bars, bar{strings.ReplaceAll(cells[0], `\|`, "|"), ratio})
			}
		}
	}
	return panels
}
