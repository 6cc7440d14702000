package feed

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"

	"github.com/sqlsync-io/sqlsync/client/wire"
	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/eventqueue"
)

// ServeRecoveryPoint gets, puts or deletes the recovery point that the path's {name} gives.
func (f *Feed) ServeRecoveryPoint(w http.ResponseWriter, r *http.Request) {
	name := r.PathValue("name")
	var err error
	switch {
	case !wire.ValidName(name):
		err = refusal(wire.BadRequest, "that is no name for a recovery point: %s", wire.NameRule)
	case r.Method == http.MethodPut:
		var b event.Bookmark
		if b, err = readBookmark(w, r); err == nil {
			err = f.setRecoveryPoint(r.Context(), w, name, b.String())
		}
	case r.Method == http.MethodDelete:
		err = f.setRecoveryPoint(r.Context(), w, name, "")
	default:
		err = f.getRecoveryPoint(w, name)
	}
	if err != nil {
		Refuse(w, err)
	}
}

func readBookmark(w http.ResponseWriter, r *http.Request) (event.Bookmark, error) {
	body, err := readBody(w, r, 2*event.MaxBookmarkSize)
	if err != nil {
		return event.Bookmark{}, err
	}
	var given struct{ Bookmark string }
	if json.Unmarshal(body, &given) != nil {
		return event.Bookmark{}, refusal(wire.BadRequest, `the body must be {"bookmark":"…"}`)
	}
	b, err := event.ParseBookmark(given.Bookmark)
	if err != nil {
		return b, refusal(wire.BadBookmark, "%v", err)
	}
	return b, nil
}

func (f *Feed) setRecoveryPoint(ctx context.Context, w http.ResponseWriter, name, bookmark string) error {
	ctx, cancel := context.WithTimeout(ctx, wire.Patience)
	defer cancel()
	err := f.Queue.SetRecoveryPoint(ctx, name, bookmark)
	if errors.Is(err, eventqueue.ErrRecoveryPointLimit) {
		return refusal(wire.TooMany, "%v", err)
	}
	if err == nil {
		w.WriteHeader(http.StatusNoContent)
	}
	return err
}

func (f *Feed) getRecoveryPoint(w http.ResponseWriter, name string) error {
	text, found := f.Queue.RecoveryPoint(name)
	if !found {
		return refusal(wire.NoRecoveryPoint, "the group has no recovery point %q", name)
	}
	b, err := event.ParseBookmark(text)
	if err == nil {
		reply(w, http.StatusOK, wire.Place{Bookmark: b})
	}
	return err
}
