package main

import (
	"fmt"
	"html"
	"io"
	"math"
	"strings"
)

// Lengths are in pixels. A column's bars start at its axis, where sqlsync and its peer are level.
const (
	columnWidth = 480
	labelEnd    = 210
	axis        = 285
	perDoubling = 34
	lineHeight  = 16
	top         = 52
)

// draw sets the panels in two columns of about the same height.
func draw(out io.Writer, panels []panel) error {
	lines := 0
	for _, p := range panels {
		lines += p.lines()
	}
	var body strings.Builder
	var used [2]int
	column := 0
	for _, p := range panels {
		if used[0]+p.lines()/2 > lines/2 {
			column = 1
		}
		fmt.Fprintf(&body, `<g transform="translate(%d %d)">`+"\n%s</g>\n", column*columnWidth, top+used[column]*lineHeight, p.drawing())
		used[column] += p.lines()
	}
	_, err := fmt.Fprintf(out, `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %d %d" font-family="sans-serif" font-size="11" fill="#1f2328">
<rect width="100%%" height="100%%" fill="white"/>
<text x="12" y="24" font-size="14">How many times as fast as its peer sqlsync is, on a logarithmic scale. It is the slower to the left of each line.</text>
%s</svg>
`, 2*columnWidth, top+max(used[0], used[1])*lineHeight, &body)
	return err
}

// lines counts the title and the gap below too.
func (p panel) lines() int { return len(p.bars) + 2 }

func (p panel) drawing() string {
	var svg strings.Builder
	fmt.Fprintf(&svg, `<text x="12" font-weight="bold" font-size="12">%s</text>`+"\n", html.EscapeString(p.title))
	for i, b := range p.bars {
		y, end, colour := (i+1)*lineHeight, axis+int(math.Round(math.Log2(b.ratio)*perDoubling)), "#2b6cb0"
		if b.ratio < 1 {
			colour = "#c05621"
		}
		fmt.Fprintf(&svg, `<text x="%d" y="%d" text-anchor="end">%s</text><path d="M%d %dH%d" stroke="%s" stroke-width="11"/><text x="%d" y="%[2]d">%[9]g×</text>`+"\n",
			labelEnd, y, html.EscapeString(b.label), axis, y-4, max(end, labelEnd+4), colour, max(end, axis)+4, b.ratio)
	}
	fmt.Fprintf(&svg, `<path d="M%d 4V%d" stroke="#1f2328"/>`+"\n", axis, len(p.bars)*lineHeight+4)
	return svg.String()
}
