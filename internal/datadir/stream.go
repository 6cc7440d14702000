package datadir

import (
	"crypto/rand"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"regexp"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/durable"
)

const streamVersion = 1

// Stream is what ties a group's folder to what it has made on its source and targets.
type Stream struct {
	Version int          `json:"version"`
	ID      string       `json:"id"`
	Engine  event.Engine `json:"engine"`
	// Source names the source as it was first reached, with no secret.
	Source string `json:"source"`
	// Cluster names the cluster that shares the stream, if one does.
	Cluster string `json:"cluster,omitempty"`
	// Epoch and Holder are the claim with which this node last ran the group.
	Epoch  uint64 `json:"epoch,omitempty"`
	Holder string `json:"holder,omitempty"`
}

// CheckEngine fails if the stream was made for another kind of source.
func (s Stream) CheckEngine(engine event.Engine) error {
	if s.ID != "" && s.Engine != engine {
		return fmt.Errorf("the data directory was made for another source (%s): use a new data directory, or run sqlsync teardown with that source first", s.Source)
	}
	return nil
}

var streamIDPattern = regexp.MustCompile(`^[0-9a-f]{16}$`)

// IsStreamID reports whether NewStreamID could have made the text.
func IsStreamID(text string) bool { return streamIDPattern.MatchString(text) }

// NewStreamID returns a random id.
func NewStreamID() string {
	var id [8]byte
	_, _ = rand.Read(id[:]) // never fails
	return hex.EncodeToString(id[:])
}

// ReadStream returns the zero stream if the group has never touched its source.
func (g Group) ReadStream() (Stream, error) {
	var s Stream
	path := g.join(streamFile)
	content, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return s, nil
	} else if err != nil {
		return s, err
	}
	err = json.Unmarshal(content, &s)
	if s.Version > streamVersion {
		return s, fmt.Errorf("%s has format version %d, and this sqlsync reads version %d: run a newer sqlsync", path, s.Version, streamVersion)
	}
	if err != nil || s.Version != streamVersion || !IsStreamID(s.ID) {
		return s, g.lostStream("is damaged")
	}
	return s, nil
}

// MissingStream is the error for a folder that has a queue, but no stream.
func (g Group) MissingStream() error { return g.lostStream("is missing") }

func (g Group) lostStream(how string) error {
	return fmt.Errorf("%s %s: restore it, or start afresh by deleting %s and removing the old stream with sqlsync teardown", g.join(streamFile), how, g)
}

// WriteStream replaces the file whole, and makes it and the new folders above it durable.
func (g Group) WriteStream(s Stream) error {
	s.Version = streamVersion
	content, err := json.Marshal(s)
	if err == nil {
		err = durable.ReplaceFile(g.join(streamFile), append(content, '\n'))
	}
	if err != nil {
		return err
	}
	// The folder that holds the data directory may be closed to this user, and is then not new.
	_ = durable.SyncFolder(g.join("../../.."))
	return errors.Join(durable.SyncFolder(g.join("..")), durable.SyncFolder(g.join("../..")))
}
