package webhook

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/finding"
)

var defaultPorts = map[string]string{"http": "80", "https": "443"}

// Examine implements listener.Examiner. It connects, and sends no request.
func (s *sender) Examine(ctx context.Context, _ []*event.Table) error {
	address, _ := url.Parse(s.endpoint.url) // New has checked it
	var unsigned, exposed error
	if len(s.endpoint.keys) == 0 {
		unsigned = finding.Warnf("requests are not signed: set params.secret, which you can make with: echo %s$(openssl rand -base64 32)", secretPrefix)
	}
	if host := address.Hostname(); address.Scheme == "http" && host != "localhost" && !net.ParseIP(host).IsLoopback() {
		exposed = finding.Warnf("rows cross the network unencrypted: use https:// in params.url")
	}
	return errors.Join(s.dial(ctx, address), unsigned, exposed)
}

func (s *sender) dial(ctx context.Context, address *url.URL) error {
	transport := s.endpoint.client.Transport.(*http.Transport)
	if proxy, err := transport.Proxy(&http.Request{URL: address}); proxy != nil || err != nil {
		return finding.Warnf("the endpoint was not tried, since the environment names a proxy for it")
	}
	dial := new(net.Dialer).DialContext
	if address.Scheme == "https" {
		dial = (&tls.Dialer{Config: transport.TLSClientConfig}).DialContext
	}
	ctx, cancel := context.WithTimeout(ctx, s.endpoint.timeout)
	defer cancel()
	conn, err := dial(ctx, "tcp", net.JoinHostPort(address.Hostname(), cmp.Or(address.Port(), defaultPorts[address.Scheme])))
	if err != nil {
		return fmt.Errorf("cannot connect: %w; check params.url and params.tls_ca, and that the endpoint is running", err)
	}
	return conn.Close()
}
