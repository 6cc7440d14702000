package feed

import (
	"bytes"
	"context"
	"errors"
	"net/http"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/sqlsync-io/sqlsync/client/wire"
	"github.com/sqlsync-io/sqlsync/source/publish"
)

// uploadTime bounds the reading of a request's body.
const uploadTime = 30 * time.Second

// uploads bounds the bytes of the publishes that the process has read and not yet queued.
var uploads = semaphore.NewWeighted(4 * wire.MaxRequestSize)

var errNoPublishing = refusal(wire.Forbidden, "the group takes no writes: only one whose source is {type: publish} does")

func publisherOf(r *http.Request) (string, error) {
	query, err := parseQuery(r, "publisher")
	if err == nil && query.Has("publisher") && !wire.ValidName(query.Get("publisher")) {
		err = refusal(wire.BadRequest, "that is no name for a publisher: %s", wire.NameRule)
	}
	return query.Get("publisher"), err
}

// ServeSession tells a client that the group runs. The source is nil unless it takes writes.
func ServeSession(w http.ResponseWriter, r *http.Request, source *publish.Source) {
	session := wire.Session{Version: wire.Version}
	name, err := publisherOf(r)
	if err == nil && source != nil {
		session.Received, err = source.Received(name)
	}
	if err != nil {
		Refuse(w, err)
		return
	}
	reply(w, http.StatusOK, session)
}

// ServePublish takes writes, and answers with success only once they are persisted.
func ServePublish(w http.ResponseWriter, r *http.Request, source *publish.Source) {
	commit, err := take(w, r, source)
	if err == nil {
		ctx, cancel := context.WithTimeout(r.Context(), wire.Patience)
		defer cancel()
		err = commit.Persisted(ctx)
	}
	if err != nil {
		Refuse(w, err)
		return
	}
	reply(w, http.StatusOK, commit.Receipt)
}

func take(w http.ResponseWriter, r *http.Request, source *publish.Source) (*publish.Commit, error) {
	name, err := publisherOf(r)
	size := r.ContentLength
	switch {
	case err != nil:
		return nil, err
	case source == nil:
		return nil, errNoPublishing
	case size > wire.MaxRequestSize:
		return nil, errTooLarge(wire.MaxRequestSize)
	case size < 0:
		size = wire.MaxRequestSize
	}
	waiting, cancel := context.WithTimeout(r.Context(), wire.Patience)
	defer cancel()
	if uploads.Acquire(waiting, size) != nil {
		return nil, refusal(wire.TooMany, "the node is busy with other publishes: try again")
	}
	defer uploads.Release(size)
	body, err := readBody(w, r, wire.MaxRequestSize)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(r.Context(), wire.Patience)
	defer cancel()
	return source.Publish(ctx, name, body)
}

func errTooLarge(limit int64) error {
	return refusal(wire.TooLarge, "the request's body may have %d bytes: send less at once", limit)
}

func readBody(w http.ResponseWriter, r *http.Request, limit int64) ([]byte, error) {
	_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(uploadTime)) // fails only on a closed connection
	body := bytes.NewBuffer(make([]byte, 0, min(max(r.ContentLength, 0), limit)+bytes.MinRead))
	_, err := body.ReadFrom(http.MaxBytesReader(w, r.Body, limit))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return nil, errTooLarge(limit)
	}
	return body.Bytes(), err
}

// ServeRetire forgets the publisher that the path's {name} gives.
func ServeRetire(w http.ResponseWriter, r *http.Request, source *publish.Source) {
	ctx, cancel := context.WithTimeout(r.Context(), wire.Patience)
	defer cancel()
	if source == nil {
		Refuse(w, errNoPublishing)
	} else if err := source.Retire(ctx, r.PathValue("name")); err != nil {
		Refuse(w, err)
	} else {
		w.WriteHeader(http.StatusNoContent)
	}
}
