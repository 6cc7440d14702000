package client

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/sqlsync-io/sqlsync/client/wire"
	"github.com/sqlsync-io/sqlsync/event"
)

// Message is one event. Only its bookmark is decoded until more is asked for. It may be kept.
type Message struct {
	// Bookmark names the event's transaction and table too.
	Bookmark event.Bookmark
	// JSON is the event's envelope.
	JSON []byte

	subscription *Subscription
}

// Change is what a Message says.
type Change struct {
	// Op is "c" for an insert, "u" for an update or upsert, "d" for a delete, "t" for a truncate,
	// and "s" for a change of the table itself, which Cause describes.
	Op    string `json:"op"`
	Cause string `json:"cause"`
	// Alteration is such a change as data: the envelope's field change.
	Alteration json.RawMessage `json:"change"`
	// Before and After are the old and the new row as objects, or null.
	Before json.RawMessage `json:"before"`
	After  json.RawMessage `json:"after"`
	Source struct {
		Database string `json:"db"`
		Schema   string `json:"schema"`
		Table    string `json:"table"`
		// CommitMillis is when the transaction committed, since the Unix epoch.
		CommitMillis int64 `json:"ts_ms"`
	} `json:"source"`
}

// Change decodes the event.
func (m *Message) Change() (c Change, err error) {
	err = json.Unmarshal(m.JSON, &c)
	return c, err
}

// Scan decodes the new row, or the old one of a delete, as encoding/json does. A number that goes
// into an interface is a json.Number, and so stays exact.
func (m *Message) Scan(into any) error {
	c, err := m.Change()
	if err != nil {
		return err
	}
	row := c.After
	if c.Op == string(event.OpDelete) {
		row = c.Before
	}
	if len(row) == 0 || row[0] != '{' {
		return fmt.Errorf("event %s has the op %q, and no row", m.Bookmark, c.Op)
	}
	decoder := json.NewDecoder(bytes.NewReader(row))
	decoder.UseNumber()
	return decoder.Decode(into)
}

// Processed marks the event, from any goroutine and in any order, in a subscription that is Manual.
func (m *Message) Processed() error {
	s := m.subscription
	return s.bookmarks.Processed(s.options.Name, m.Bookmark)
}

// readLine reads a line of a stream that is not empty. It is an event, a bookmark that shows
// progress, or the error with which the stream ends.
func readLine(line []byte) (b event.Bookmark, isEvent bool, err error) {
	if rest, found := bytes.CutPrefix(line, []byte(`{"id":"`)); found {
		id, _, _ := bytes.Cut(rest, []byte{'"'})
		if b, err = event.ParseBookmark(string(id)); err == nil {
			return b, true, nil
		}
	}
	var other struct {
		ID, Bookmark *event.Bookmark
		wire.Error
	}
	switch err := json.Unmarshal(line, &other); {
	case err != nil:
	case other.ID != nil:
		return *other.ID, true, nil
	case other.Bookmark != nil:
		return *other.Bookmark, false, nil
	case other.Code != "":
		return b, false, &other.Error
	}
	return b, false, errors.New("a line of the stream is not a node's: check the URL")
}
