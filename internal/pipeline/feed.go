package pipeline

import (
	"context"
	"net/http"
	"sync"

	"github.com/sqlsync-io/sqlsync/client/wire"
	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/config"
	"github.com/sqlsync-io/sqlsync/internal/feed"
	"github.com/sqlsync-io/sqlsync/source/publish"
)

const groupPath = " /v1/groups/{group}"

var guestHandlers = map[string]guestHandler{
	"GET" + groupPath + "/session":                   servePublishers(feed.ServeSession),
	"POST" + groupPath + "/events":                   servePublishers(feed.ServePublish),
	"DELETE" + groupPath + "/publishers/{name}":      servePublishers(feed.ServeRetire),
	"GET" + groupPath + "/events":                    serveSubscribers((*feed.Feed).ServeEvents),
	"GET" + groupPath + "/recovery-points/{name}":    serveSubscribers((*feed.Feed).ServeRecoveryPoint),
	"PUT" + groupPath + "/recovery-points/{name}":    serveSubscribers((*feed.Feed).ServeRecoveryPoint),
	"DELETE" + groupPath + "/recovery-points/{name}": serveSubscribers((*feed.Feed).ServeRecoveryPoint),
}

func servePublishers(serve func(http.ResponseWriter, *http.Request, *publish.Source)) guestHandler {
	return func(w http.ResponseWriter, r *http.Request, p *pipeline) {
		if !p.lease.Leased() {
			feed.Refuse(w, feed.ErrUnleased)
			return
		}
		publishing, _ := p.source().Connector.(*publish.Source)
		serve(w, r, publishing)
	}
}

func serveSubscribers(serve func(*feed.Feed, http.ResponseWriter, *http.Request)) guestHandler {
	return func(w http.ResponseWriter, r *http.Request, p *pipeline) {
		f, err := p.feed.of(p)
		if err != nil {
			feed.Refuse(w, err)
			return
		}
		serve(f, w, r)
	}
}

// pipelineFeed is the Feed for a pipeline's present subscribers section.
type pipelineFeed struct {
	mu      sync.Mutex
	madeFor *config.Group
	feed    *feed.Feed
}

func (f *pipelineFeed) of(p *pipeline) (*feed.Feed, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	group := p.Definition()
	switch {
	case group.Subscribers == nil:
		return nil, &wire.Error{Code: wire.Forbidden, Message: "group " + p.name + " takes no subscribers: give it a section such as subscribers: {tables: [orders]}"}
	case !p.lease.Leased():
		return nil, feed.ErrUnleased
	case f.feed != nil && f.madeFor.SameSubscribers(*group):
		return f.feed, nil
	}
	shown, err := p.Kit().NewView(group.Subscribers)
	if err != nil {
		return nil, err
	}
	f.madeFor, f.feed = group, feed.New(feed.Config{
		Queue: p.queue, Tables: group.Subscribers.Selection(), View: shown, Database: p.databaseName(), Leased: p.lease.Leased, Log: p.Log,
		Barrier: func(ctx context.Context) (event.Position, error) {
			if p.source().Traversed() { // its barrier is a whole traversal, and only the queue counts its positions
				return p.queue.Head().Position, nil
			}
			return p.source().Barrier(ctx)
		},
	})
	return f.feed, nil
}
