package convert

import (
	"fmt"
	"strconv"

	"github.com/sqlsync-io/sqlsync/event"
)

// Misfit is a value that its target column cannot hold exactly.
type Misfit struct {
	// Column is the target's name for the column.
	Column string
	// Reason shows at most a short, escaped excerpt of the value.
	Reason string
	Remedy string
}

func (m *Misfit) Error() string {
	return fmt.Sprintf("column %q: %s; %s", m.Column, m.Reason, m.Remedy)
}

// flaw is why a value does not fit. Flaws are made once, so that one which a rule mends costs nothing.
type flaw struct {
	reason string // follows the value, and has a %s for the target's type
	remedy string
	rule   string // the setting that can mend it, and its choices
}

const (
	widen  = "widen the target column"
	asText = "change the target column to a text type"
	orMend = ", or correct the value on the source and copy the table again"
)

var (
	wrongType     = &flaw{reason: "is not a value of %s", remedy: asText + orMend}
	outOfRange    = &flaw{reason: "is outside the range of %s", remedy: widen + ", or " + asText}
	tooPrecise    = &flaw{reason: "would be rounded by %s", remedy: "give the target column more precision, or " + asText}
	tooLong       = &flaw{reason: "is too long for %s", remedy: widen}
	padded        = &flaw{reason: "would be padded by %s", remedy: "give the target column a type of varying length"}
	spacesLost    = &flaw{reason: "would lose its trailing spaces in %s", remedy: padded.remedy}
	notText       = &flaw{reason: "is not UTF-8 text, as %s requires", remedy: "change the target column to a binary type" + orMend}
	notInCharset  = &flaw{reason: "has a character that the character set of the target's %s lacks", remedy: "convert the target column to utf8mb4"}
	noUnicode     = &flaw{reason: "has a code that stands for no character in the source's character set, and would be lost in %s", remedy: "correct the value on the source, or make its column binary there, and copy the table again"}
	unknownLabel  = &flaw{reason: "is not among the labels of %s", remedy: "add the label on the target, or " + asText}
	zoneLost      = &flaw{reason: "has an offset from UTC that %s would drop", remedy: "give the target column a type with a time zone, or " + asText}
	madeNumber    = &flaw{reason: "is text that a column declared %s would turn into a number", remedy: "declare the target column TEXT"}
	repeatedKey   = &flaw{reason: "repeats a key, of which %s keeps one", remedy: asText}
	roundedJSON   = &flaw{reason: "holds a number that %s would round", remedy: asText}
	nestedTooDeep = &flaw{reason: "is nested too deeply for %s", remedy: asText}
	nullInCounter = &flaw{reason: "would become the next number of the target's counter, of type %s", remedy: "make the target column an ordinary one"}
	nullRefused   = &flaw{reason: "becomes NULL by a rule under types, but the target's %s is NOT NULL", remedy: "allow NULL in the target column, or choose another rule"}

	zeroDate     = &flaw{"is a date that no calendar has, which %s cannot hold", asText, `zero_dates to "null" or "epoch"`}
	nulInText    = &flaw{"holds the character U+0000, which %s cannot", "change the target column to a binary type", `nul_in_text to "strip", "replace" or "null"`}
	nonFinite    = &flaw{"is not a finite number, as %s requires", asText, `non_finite to "null" or "zero"`}
	infiniteDate = &flaw{"is not a finite date, as %s requires", asText, `non_finite to "null"`}
)

func (p *pair) misfit(v event.Value, f *flaw) *Misfit {
	if f == noUnicode {
		v.Data = v.Data[1:] // the stored bytes
	}
	remedy := f.remedy
	if f.rule != "" && !p.key {
		remedy += ", or set types." + f.rule
	}
	return &Misfit{Column: p.to.Name, Reason: excerpt(v) + " " + fmt.Sprintf(f.reason, p.to.typeName()), Remedy: remedy}
}

func excerpt(v event.Value) string {
	const most = 32
	switch {
	case v.Class == event.Null:
		return "NULL"
	case len(v.Data) > most:
		return fmt.Sprintf("the value %q... (%d bytes)", v.Data[:most], len(v.Data))
	}
	return "the value " + strconv.Quote(string(v.Data))
}
