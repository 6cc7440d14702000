package webhook

import (
	"encoding/base64"
	"errors"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/sqlsync-io/sqlsync/listener/internal/outlet"
)

const (
	defaultMaxBody = 1 << 20
	secretPrefix   = "whsec_"
)

type params struct {
	URL string `yaml:"url" doc:"Where events are posted." required:"true"`
	// Secrets is one secret, or several while they are rotated.
	Secrets     []string          `yaml:"secret" doc:"The secret that signs requests, or several while they are rotated."`
	Headers     map[string]string `yaml:"headers" doc:"Further headers of each request."`
	Timeout     time.Duration     `yaml:"timeout" doc:"How long the endpoint has for an answer."`
	MaxBodySize outlet.Size       `yaml:"max_body_size" doc:"The most bytes in one request."`
	TLS         outlet.TLS        `yaml:",inline"`
}

// origin returns the URL's scheme and host. Any other part may be a secret.
func (p params) origin() (string, error) {
	u, err := url.Parse(p.URL)
	if err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https" {
		return "", errors.New("set params.url to an address such as https://example.com/hook, with special characters percent-encoded")
	}
	// With an unescaped / ? or # in a password, the text before it is taken for host and port.
	if u.User == nil && u.Port() != "" && strings.Contains(p.URL, "@") {
		return "", errors.New(`params.url has an "@" after its host: write "@" as %40, and "/", "?" and "#" in a password as %2F, %3F and %23`)
	}
	return u.Scheme + "://" + u.Host, nil
}

// keys reads the secrets as the Standard Webhooks libraries do: base64, after an optional prefix.
func (p params) keys() ([][]byte, error) {
	var keys [][]byte
	for _, secret := range p.Secrets {
		encoded := strings.TrimRight(strings.TrimPrefix(secret, secretPrefix), "=")
		key, err := base64.RawStdEncoding.DecodeString(encoded)
		if err != nil || len(key) == 0 {
			return nil, errors.New("params.secret must be " + secretPrefix + " and then base64: make one with: echo " + secretPrefix + "$(openssl rand -base64 32)")
		}
		keys = append(keys, key)
	}
	return keys, nil
}

var (
	headerName  = regexp.MustCompile("^[\\w!#$%&'*+.^`|~-]+$")
	headerValue = regexp.MustCompile(`^[^\x00-\x08\x0a-\x1f\x7f]*$`)
	ownHeaders  = []string{idHeader, timestampHeader, signatureHeader, epochHeader, "Host", "Content-Length", "Transfer-Encoding"}
)

func (p params) header() (http.Header, error) {
	header := http.Header{"Content-Type": {"application/json"}, "User-Agent": {"sqlsync"}}
	for name, value := range p.Headers {
		switch name = http.CanonicalHeaderKey(name); {
		case !headerName.MatchString(name), !headerValue.MatchString(value):
			return nil, errors.New("params.headers has a name or value that HTTP does not allow: write each as Name: value, on one line")
		case slices.Contains(ownHeaders, name):
			return nil, errors.New("sqlsync sets " + name + " itself: remove it from params.headers")
		}
		header.Set(name, value)
	}
	return header, nil
}
