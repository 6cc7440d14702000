package outlet

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

// DefaultTimeout is how long a listener waits for an answer, unless its parameters say.
const DefaultTimeout = 30 * time.Second

// CheckTimeout refuses a timeout parameter that would fail every batch.
func CheckTimeout(timeout time.Duration) error {
	if timeout <= 0 {
		return errors.New("timeout must be more than zero, such as 30s")
	}
	return nil
}

// Size is a parameter that counts the bytes of one message.
type Size int

const minSize, maxSize = 1 << 10, 512 << 20

// UnmarshalText implements encoding.TextUnmarshaler.
func (s *Size) UnmarshalText(text []byte) error {
	n, err := humanize.ParseBytes(string(text))
	if err != nil || n < minSize || n > maxSize || strings.Contains(string(text), ",") {
		return errors.New("write a size from 1KiB to 512MiB")
	}
	*s = Size(n)
	return nil
}

func (s Size) String() string { return humanize.Comma(int64(s)) + " bytes" }

// Path resolves a parameter against the folder of the config file.
func Path(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(dir, path)
}

// TLS is the parameters that name a private authority and a client's certificate.
type TLS struct {
	CA   string `yaml:"tls_ca" doc:"The PEM file of a private authority."`
	Cert string `yaml:"tls_cert" doc:"The PEM file of the client's certificate."`
	Key  string `yaml:"tls_key" doc:"The PEM file of the client's private key."`
}

// Load reads the files. It returns nil if none is named.
func (t TLS) Load(dir string) (*tls.Config, error) {
	if t == (TLS{}) {
		return nil, nil
	}
	config := new(tls.Config)
	if t.CA != "" {
		pem, err := os.ReadFile(Path(dir, t.CA))
		if err != nil {
			return nil, unreadable("tls_ca", err)
		}
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, errors.New("tls_ca holds no certificate: name a PEM file")
		}
	}
	if (t.Cert == "") != (t.Key == "") {
		return nil, errors.New("set both tls_cert and tls_key, or neither")
	}
	if t.Cert != "" {
		pair, err := tls.LoadX509KeyPair(Path(dir, t.Cert), Path(dir, t.Key))
		if err != nil {
			return nil, unreadable("tls_cert or tls_key", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}

// unreadable leaves the path out, since it may be a key that was pasted in its place.
func unreadable(parameter string, err error) error {
	if failure, ok := errors.AsType[*os.PathError](err); ok {
		err = failure.Err
	}
	return fmt.Errorf("%s: %w: name a PEM file", parameter, err)
}
