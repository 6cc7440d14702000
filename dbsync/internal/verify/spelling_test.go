package verify

import (
	"bytes"
	"testing"
)

func TestDocumentsAreAlikeJustIfTheyMeanTheSame(t *testing.T) {
	// Each list holds spellings of one document.
	documents := [][]string{
		{`{"a":1,"b":[true,null]}`, ` { "b": [true, null], "\u0061": 1.0 }`},
		{`{"a":1,"b":[null,true]}`},
		{`{"a":"1","b":[true,null]}`},
		{`100`, `1e2`, `1.00E+2`, `0.001e5`},
		{`0`, `-0.0`, `0e9`},
		{`10`}, {`-10`}, {`0.1`, `1e-1`}, {`0.01`}, {`"1e1"`},
		{`9007199254740992`}, {`9007199254740993`},
		{`1e999999999999999999999`, `10e999999999999999999998`},
		{`"é"`, `"\u00e9"`}, {`"e"`}, {`""`}, {`null`}, {`[]`}, {`{}`},
	}
	for i, one := range documents {
		for j, other := range documents {
			for _, text := range other {
				if alike := bytes.Equal(appendDocument(nil, []byte(one[0])), appendDocument(nil, []byte(text))); alike != (i == j) {
					t.Errorf("%s and %s are alike: %v", one[0], text, alike)
				}
			}
		}
	}
}
