// Package plain keeps names and values from a database from steering a terminal. All that
// sqlsync prints for people passes through it.
package plain

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
)

// Line escapes what would steer a terminal, reorder text or break a line.
func Line(text string) string {
	var b strings.Builder
	for _, r := range text {
		if unicode.IsGraphic(r) {
			b.WriteRune(r)
		} else {
			b.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return b.String()
}

// Lines is Line for a message of several lines. It indents all but the first, so that none can
// pass for a message of its own.
func Lines(text string) string {
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		lines[i] = Line(line)
	}
	return strings.Join(lines, "\n  ")
}

// JSON escapes what compact JSON allows in a string, but a terminal would act on. The value that
// it stands for stays the same.
func JSON(data []byte) []byte {
	if !slices.ContainsFunc(data, func(b byte) bool { return b > '~' }) {
		return data
	}
	text := make([]byte, 0, len(data))
	for _, r := range string(data) {
		if r < ' ' || unicode.IsGraphic(r) {
			text = append(text, string(r)...)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			text = fmt.Appendf(text, `\u%04x`, unit)
		}
	}
	return text
}
