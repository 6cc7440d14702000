package postgres

import (
	"encoding/json"
	"slices"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/source"
)

// revision is what one survey found changed.
type revision struct {
	Number int `json:"number"`
	// Position is that of its message, which lies a little before that message's commit.
	Position event.Position `json:"position"`
	Seen     *visibility    `json:"seen"`
	// Changes are in the order in which they are reported.
	Changes []*change `json:"changes"`
}

// change leads from one version of a table to the next, in any number of statements.
type change struct {
	Was *table `json:"was"`
	// Now is nil if the table's capture ends, though another may go on under its name.
	Now *table `json:"now,omitempty"`
	// Dropped is set if none does.
	Dropped bool `json:"dropped,omitempty"`
	// Upset says why a table ended, or must be copied again. It is empty if rows kept their values.
	Upset string `json:"upset,omitempty"`

	Definition *event.Table `json:"definition,omitempty"`
	// Fills gives what earlier rows have in each new column, unless that is NULL, and Drops the
	// transaction that dropped each column. Both go by the columns' numbers.
	Fills map[int16]event.Value `json:"fills,omitempty"`
	Drops map[int16]uint32      `json:"drops,omitempty"`
}

// after returns the revisions with higher numbers.
func (l *ledger) after(number int) []*revision {
	if i := slices.IndexFunc(l.Revisions, func(r *revision) bool { return r.Number > number }); i >= 0 {
		return l.Revisions[i:]
	}
	return nil
}

// progress is how far schema changes have been reported. It is part of every checkpoint.
type progress struct {
	// Revision is the last that was reported in full.
	Revision int `json:"revision,omitempty"`
	// Ahead holds, by oid, the tables whose rows made it necessary to report part of a later one.
	Ahead map[uint32]told `json:"ahead,omitempty"`
}

// told is the form in which listeners know a table, on the way to a revision.
type told struct {
	Revision int `json:"r"`
	// Fields is nil if they are those that the revision ends with.
	Fields []field `json:"fields,omitzero"`
	// Lost is set if a new copy was asked for, so that rows go out in any form until that revision.
	Lost bool `json:"lost,omitempty"`
}

type checkpointState struct {
	origin
	Schema progress `json:"schema,omitzero"`
}

func (s *session) stateWith(reported progress) []byte {
	state, _ := json.Marshal(checkpointState{s.here, reported}) // it holds only numbers and strings
	return state
}

func progressOf(from source.Checkpoint) progress {
	var state checkpointState
	_ = json.Unmarshal(from.State, &state) // Init refuses a state that cannot be read
	return state.Schema
}

// history is what the ledger knows of a table, as it concerns one transaction.
type history struct {
	// base is the table as of the last revision that was reported in full.
	base *table
	// changes leads from there to the first version that is no older than the transaction's rows.
	// The last of them is in the revision with this number.
	changes  []*change
	revision int
	// exact is set if the rows have just that version's form.
	exact bool
	// current is today's table if so, which may have further partitions.
	current *table
	// told is zero if listeners know the table as base. Otherwise toldOf is the change that it is about.
	told   told
	toldOf *change
}

// history returns that of the table which had a member in a transaction, or nil.
func (l *ledger) history(oid, xid uint32, reported progress) *history {
	pending := l.after(reported.Revision)
	owner := ownerAmong(pending, oid, xid)
	if owner == nil {
		if owner = l.owner(oid); owner == nil {
			return nil
		}
	}
	h := &history{base: owner, exact: true, told: reported.Ahead[owner.oid()]}
	for _, r := range pending {
		i := slices.IndexFunc(r.Changes, func(c *change) bool { return c.Was.oid() == owner.oid() })
		if i < 0 {
			continue
		}
		c := r.Changes[i]
		h.changes, h.revision, h.exact = append(h.changes, c), r.Number, !r.Seen.sees(xid)
		if h.base = h.changes[0].Was; r.Number == h.told.Revision {
			h.toldOf = c
		}
		if c.Now == nil || !h.exact && r.Number >= h.told.Revision {
			break
		}
	}
	if h.exact && h.changes != nil && h.last().Now != nil {
		h.current = owner
	}
	return h
}

func ownerAmong(revisions []*revision, oid, xid uint32) *table {
	for _, r := range revisions {
		if r.Seen.sees(xid) {
			if i := slices.IndexFunc(r.Changes, func(c *change) bool { return c.Was.member(oid) != nil || c.Now.member(oid) != nil }); i >= 0 {
				return r.Changes[i].Was
			}
		}
	}
	return nil
}

func (h *history) last() *change { return h.changes[len(h.changes)-1] }

// versions lists the table's forms, oldest first.
func (h *history) versions() []*table {
	versions := []*table{h.base}
	for _, c := range h.changes {
		if c.Now != nil {
			versions = append(versions, c.Now)
		}
	}
	return versions
}

// latest returns the version that has all the partitions which the transaction could know.
func (h *history) latest() *table {
	if h.current != nil {
		return h.current
	}
	versions := h.versions()
	return versions[len(versions)-1]
}

// reported returns the version whose key and labels listeners know.
func (h *history) reported() *table {
	if h.toldOf == nil || h.toldOf.Now == nil {
		return h.base
	}
	return h.toldOf.Now
}

// fields returns the sent columns as listeners know them.
func (h *history) fields() []field {
	if h.told.Fields != nil {
		return h.told.Fields
	}
	return h.reported().sent()
}
