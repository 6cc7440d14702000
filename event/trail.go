package event

import (
	"crypto/sha256"
	"encoding/hex"
	"strings"
	"unique"
)

const (
	// TrailMark starts the text by which a DBSynchronizer leaves a Trail in its target's log. The
	// number is the version of that text.
	TrailMark = OwnPrefix + "via1"
	// MaxHops is the length of the longest Trail.
	MaxHops = 64

	hopDigits = 12
)

// Hop is one stream by which a change has travelled. Its fields come from HopName.
type Hop struct {
	// Stream stands for the stream's id, and Source for the running database that it read.
	Stream string `json:"stream"`
	Source string `json:"source"`
}

// HopName shortens a stream's id or a database's identity for a Hop.
func HopName(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:hopDigits/2])
}

// Trail is the way by which sqlsync brought a transaction to the source. It is zero for one that
// began there. Trails can be compared with ==.
type Trail struct{ mark unique.Handle[string] }

// NewTrail returns the trail of at most MaxHops hops.
func NewTrail(hops ...Hop) Trail {
	mark := TrailMark
	for _, hop := range hops {
		mark += "_" + hop.Stream + hop.Source
	}
	return ParseTrail(mark)
}

// ParseTrail reads a mark. Any other text gives the zero Trail.
func ParseTrail(mark string) Trail {
	hops, found := strings.CutPrefix(mark, TrailMark+"_")
	if !found || strings.Count(hops, "_") >= MaxHops {
		return Trail{}
	}
	for hop := range strings.SplitSeq(hops, "_") {
		if len(hop) != 2*hopDigits || strings.Trim(hop, "0123456789abcdef") != "" {
			return Trail{}
		}
	}
	return Trail{unique.Make(mark)}
}

// IsZero reports whether the trail has no hops.
func (t Trail) IsZero() bool { return t == Trail{} }

// Mark returns the trail as an SQL identifier that needs no quotes, or "" if it is zero.
func (t Trail) Mark() string {
	if t.IsZero() {
		return ""
	}
	return t.mark.Value()
}

// Hops returns the hops, from the first.
func (t Trail) Hops() (hops []Hop) {
	for hop := range strings.FieldsFuncSeq(strings.TrimPrefix(t.Mark(), TrailMark), func(r rune) bool { return r == '_' }) {
		hops = append(hops, Hop{hop[:hopDigits], hop[hopDigits:]})
	}
	return hops
}
