package node

import (
	"context"
	"encoding/json"
	"fmt"
	"net/url"
	"time"
)

// Verb is what a Command does.
type Verb string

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

const (
	// commandTimeout outlasts a takeover.
	commandTimeout     = 8 * time.Second
	slowCommandTimeout = 10 * time.Minute
)

// operation is how a verb is carried out.
type operation struct {
	// route is the HTTP method and path, in which {group} and {name} stand for group and listener.
	route string
	// once is set for what must not be sent again when the answer is lost.
	once bool
	// slow is set for what may take minutes.
	slow bool
	// exclusive is set for what must not run beside a reload, or beside another such operation.
	exclusive bool
	// do returns nil, or a result to be sent as JSON. The command's listener, if any, exists.
	do func(ctx context.Context, s *service, c Command) (any, error)
}

var operations = map[Verb]operation{}

// define adds a verb. It is called by init functions.
func define(v Verb, o operation) { operations[v] = o }

// Routes gives the HTTP method and path of each verb that has one.
func Routes() map[Verb]string {
	routes := map[Verb]string{}
	for v, o := range operations {
		if o.route != "" {
			routes[v] = o.route
		}
	}
	return routes
}

// Timeout is how long a command may take.
func (v Verb) Timeout() time.Duration {
	if operations[v].slow {
		return slowCommandTimeout
	}
	return commandTimeout
}

func unknownGroup(name string) error {
	return fmt.Errorf("there is no group %q: sqlsync status lists them", name)
}
