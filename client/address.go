package client

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/sqlsync-io/sqlsync/client/wire"
	"github.com/sqlsync-io/sqlsync/connection"
)

// readURL gives the Chooser and the Authenticator their defaults.
func (c *Config) readURL() error {
	var addresses []string
	var token string
	for text := range strings.SplitSeq(c.URL, ",") {
		if c.URL == "" && c.Chooser != nil {
			break
		}
		u, err := c.parse(strings.TrimSpace(text))
		if err != nil {
			return err
		}
		password, _ := u.User.Password()
		token, u.User = cmp.Or(token, password, u.User.Username()), nil
		addresses = append(addresses, u.String())
	}
	if c.Chooser == nil {
		c.Chooser = connection.NewRotation(addresses...)
	}
	if c.Authenticator == nil {
		c.Authenticator = connection.Credentials{Password: token}
	}
	return nil
}

// parse checks a member's URL. Its errors leave out what may be a secret.
func (c *Config) parse(address string) (*url.URL, error) {
	u, err := url.Parse(strings.TrimSuffix(address, "/"))
	switch {
	case err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" || u.RawQuery != "" || u.Fragment != "":
		return nil, errors.New("a member's URL is malformed: write http://127.0.0.1:7070 or https://:TOKEN@host:7070, with the token percent-encoded")
	case u.Scheme == "http" && !isLoopback(u) && !c.Insecure:
		return nil, fmt.Errorf("plain HTTP to %s would show the token and the rows to the network: give the node a certificate and use https, or set Config.Insecure", u.Host)
	}
	return u, nil
}

func isLoopback(u *url.URL) bool {
	ip, err := netip.ParseAddr(u.Hostname())
	return u.Hostname() == "localhost" || err == nil && ip.IsLoopback()
}

// learn tells the chooser of the members that an answer names, but for those that would be less
// safe than the one that answered, or whose loopback address is another machine's.
func (c *Config) learn(from *url.URL, header http.Header) {
	learner, learns := c.Chooser.(Learner)
	if !learns {
		return
	}
	members := strings.Fields(strings.ReplaceAll(header.Get(wire.ActiveHeader)+" "+header.Get(wire.MembersHeader), ",", " "))
	learner.Learn(slices.DeleteFunc(members, func(address string) bool {
		u, err := c.parse(address)
		return err != nil || u.User != nil || u.Scheme == "http" && from.Scheme == "https" || isLoopback(u) && !isLoopback(from)
	})...)
}

// shunning puts the address that has just failed last, since a frozen node takes long to fail again.
type shunning struct {
	connection.ServerChooser
	failed string
}

func (s shunning) Candidates() []string {
	all := s.ServerChooser.Candidates()
	if i := slices.Index(all, s.failed); i >= 0 {
		return slices.Concat(all[:i], all[i+1:], all[i:i+1])
	}
	return all
}
