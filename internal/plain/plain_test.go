package plain

import (
	"encoding/json"
	"strings"
	"testing"
	"unicode"
)

func TestEveryCharacterBecomesText(t *testing.T) {
	var all strings.Builder
	for r := rune(0); r < 0xE0100; r++ {
		if r < 0x3100 || r >= 0xE0000 {
			all.WriteRune(r)
		}
	}
	data, _ := json.Marshal(all.String())
	for _, text := range []string{Line(all.String() + "\x9b\xff"), string(JSON(data))} {
		if i := strings.IndexFunc(text, func(r rune) bool { return !unicode.IsGraphic(r) }); i >= 0 || strings.ToValidUTF8(text, "") != text {
			t.Errorf("not text at byte %d", i)
		}
	}
	var back string
	if err := json.Unmarshal(JSON(data), &back); err != nil || back != all.String() {
		t.Errorf("the JSON has another value: %v", err)
	}
	if got := Lines("café\x1b[0m\nnext"); got != "café\\x1b[0m\n  next" {
		t.Errorf("got %q", got)
	}
}
