package postgres

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// visibility says which transactions had ended when the catalog was read. Whoever alters a table's
// columns locks out its writers. So a visible transaction wrote rows of the form that was read or an
// earlier one, and any other wrote that form or a later one.
type visibility struct {
	Min     uint64   `json:"min"`
	Max     uint64   `json:"max"`
	Running []uint64 `json:"running,omitempty"`
}

// Scan reads a pg_snapshot.
func (v *visibility) Scan(value any) error {
	var ids []uint64
	for text := range strings.FieldsFuncSeq(fmt.Sprintf("%s", value), func(r rune) bool { return r == ':' || r == ',' }) {
		id, err := strconv.ParseUint(text, 10, 64)
		if err != nil {
			return errMalformed
		}
		ids = append(ids, id)
	}
	if len(ids) < 2 {
		return errMalformed
	}
	*v = visibility{ids[0], ids[1], ids[2:]}
	return nil
}

func (v *visibility) sees(xid uint32) bool {
	return precedes(xid, uint32(v.Max)) && !slices.ContainsFunc(v.Running, func(id uint64) bool { return uint32(id) == xid })
}

func (v *visibility) equal(other *visibility) bool {
	return v.Max == other.Max && slices.Equal(v.Running, other.Running)
}

// horizon is an id below which every transaction had ended, or zero if v is nil.
func (v *visibility) horizon() uint64 {
	if v == nil {
		return 0
	}
	return v.Min
}

// precedes compares transaction ids, which wrap around.
func precedes(a, b uint32) bool { return int32(a-b) < 0 }
