package convert

import (
	"regexp"
	"strconv"
	"strings"

	"github.com/sqlsync-io/sqlsync/event"
)

// limits are those of a target's type that event.Type does not spell out.
type limits struct {
	kind  event.Kind   // the Kind that values are written as
	takes []event.Kind // the forms that may fit

	maxBytes int64    // of a text; zero is no limit
	labels   [][]byte // of MySQL's ENUM or SET
	year     bool     // MySQL's YEAR
	duration bool     // a time that may be negative or exceed a day
	// fraction is the number of fractional digits that a time keeps.
	fraction int
	// digits and decimals are those of MySQL's FLOAT(M,D), which rounds like a decimal.
	digits, decimals int
}

var (
	roundedFloat = regexp.MustCompile(`^(?:float|double)\((\d+),(\d+)\)`)
	yearType     = regexp.MustCompile(`^year\b`)
)

func isYear(s *side) bool { return s.isMySQL() && yearType.MatchString(s.Type.Native) }

func limitsOf(to *side) limits {
	t := to.Type
	l := limits{kind: t.Kind, fraction: t.Scale, year: isYear(to), duration: to.isMySQL()}
	switch {
	case to.engine == event.Postgres && t.Native == "interval":
		l.kind, l.fraction, l.duration = event.KindTime, 6, true
	case t.Base == "name":
		l.maxBytes = 63
	case to.isMySQL():
		if strings.Contains(t.Native, "text") {
			l.maxBytes = t.Size
		}
		if match := roundedFloat.FindStringSubmatch(t.Native); match != nil {
			l.digits, _ = strconv.Atoi(match[1])
			l.decimals, _ = strconv.Atoi(match[2])
		}
		for _, label := range t.Labels {
			l.labels = append(l.labels, []byte(label))
		}
	}
	l.takes = sources[l.kind]
	return l
}
