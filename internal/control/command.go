// Package control holds what an operator can ask of a running node, and what it answers. Both ends
// use it: over HTTP, and over the link between members.
package control

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
)

// Command is an operator's order to a group, which its active node carries out.
type Command struct {
	Verb     Verb       `json:"verb"`
	Group    string     `json:"group"`
	Listener string     `json:"listener,omitempty"`
	Args     url.Values `json:"args,omitempty"`
}

// Answer is the body of the response to a command, and of every refusal.
type Answer struct {
	OK     bool            `json:"ok"`
	Error  string          `json:"error,omitempty"`
	Result json.RawMessage `json:"result,omitempty"`
}

// ErrStopping is the answer of a node that is shutting down.
var ErrStopping = errors.New("the node is shutting down")

// UnknownGroup is the answer to a request for a group that no member has.
func UnknownGroup(name string) error {
	return fmt.Errorf("there is no group %q: sqlsync status lists them", name)
}

// Successor names the node that a handover has made active.
type Successor struct {
	Active string `json:"active"`
}

// ReportRoute is where a member's link says what it knows of a group, and its name as "node".
const ReportRoute = "/group/report"
