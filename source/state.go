package source

import (
	"encoding/json"
	"errors"
	"fmt"

	"github.com/sqlsync-io/sqlsync/connection"
	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/source/internal/fingerprint"
)

const stateVersion = 1

// state is a Scheduler's part of a Checkpoint. It reaches targets and the arbiter, so it holds
// nothing of any row.
type state struct {
	Version int    `json:"version"`
	ID      string `json:"id"`
	// Run is new at each Init, and tells two histories with the same positions apart.
	Run          string           `json:"run"`
	Fingerprints fingerprint.Mark `json:"fingerprints"`
	// LastEvent is the position of the last transaction that had events.
	LastEvent event.Position `json:"last_event"`
	// Baseline is the position at which the first traversal of the newest tables ends.
	Baseline event.Position `json:"baseline"`
}

func parseState(text []byte) (s state, err error) {
	if len(text) == 0 {
		return s, nil
	}
	switch err = json.Unmarshal(text, &s); {
	case s.Version > stateVersion:
		err = fmt.Errorf("the source's state has format version %d, and this sqlsync reads version %d: run a newer sqlsync", s.Version, stateVersion)
	case err != nil || s.Version != stateVersion || s.Run == "":
		err = errors.New("the data directory was made for another type of source: use a new data directory, or another name for the group")
	}
	return s, connection.Fatal(err)
}

func (s state) encode() []byte {
	s.Version = stateVersion
	text, _ := json.Marshal(s) // it holds only texts and numbers
	return text
}
