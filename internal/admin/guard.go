package admin

import (
	"crypto/sha256"
	"crypto/subtle"
	"net/http"
	"net/url"
	"strings"

	"github.com/sqlsync-io/sqlsync/internal/config"
)

// guard keeps out what a web page can make a browser send: a request from another origin, and,
// where no token stands in its way, one to a foreign name that was pointed at this machine.
func guard(hasToken bool, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case !hasToken && !config.IsLoopback((&url.URL{Host: r.Host}).Hostname()):
			refuse(w, http.StatusForbidden, "a node without a token answers only to localhost or a loopback address")
		case foreign(r):
			refuse(w, http.StatusForbidden, "requests from other origins are refused")
		default:
			next.ServeHTTP(w, r)
		}
	})
}

// foreign reports whether another site's page made the request. For images, scripts and frames a
// browser names no origin, but does say that it is another. A link to the dashboard is harmless.
func foreign(r *http.Request) bool {
	if origin := r.Header.Get("Origin"); origin != "" {
		return origin != "http://"+r.Host && origin != "https://"+r.Host
	}
	site := r.Header.Get("Sec-Fetch-Site")
	return (site == "cross-site" || site == "same-site") && r.URL.Path != "/"
}

func refuseBodies(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.ContentLength != 0 {
			refuse(w, http.StatusRequestEntityTooLarge, "this request takes no body")
			return
		}
		next.ServeHTTP(w, r)
	})
}

func requireToken(token string, next http.Handler) http.Handler {
	if token == "" {
		return next
	}
	// Comparing digests hides the token's length too.
	wanted := sha256.Sum256([]byte(token))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		scheme, presented, _ := strings.Cut(r.Header.Get("Authorization"), " ")
		digest := sha256.Sum256([]byte(presented))
		if !strings.EqualFold(scheme, "Bearer") || subtle.ConstantTimeCompare(digest[:], wanted[:]) != 1 {
			w.Header().Set("WWW-Authenticate", "Bearer")
			refuse(w, http.StatusUnauthorized, "the node's token is missing or wrong: pass --token, or set SQLSYNC_TOKEN")
			return
		}
		next.ServeHTTP(w, r)
	})
}
