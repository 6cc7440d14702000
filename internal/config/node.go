package config

import (
	"cmp"
	"crypto/tls"
	"fmt"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/sqlsync-io/sqlsync/crypto"
)

func (r reading) node(v *value) (Node, error) {
	section := struct {
		Name          string
		DataDir       string `yaml:"data_dir"`
		HTTP          string
		HTTPToken     string   `yaml:"http_token"`
		HTTPCert      string   `yaml:"http_cert"`
		HTTPKey       string   `yaml:"http_key"`
		HTTPAdvertise string   `yaml:"http_advertise"`
		EncryptQueue  bool     `yaml:"encrypt_queue"`
		ServerGroups  []string `yaml:"server_groups"`
		HostData      bool     `yaml:"host_data"`
	}{HostData: true}
	err := v.decode(&section)
	if err != nil {
		return Node{}, err
	}
	node := Node(section)
	for _, key := range []string{"data_dir", "http_cert", "http_key"} {
		if path := v.child(key); path != nil && strings.HasPrefix(path.text, "~/") {
			return node, path.Errorf(`%s: only a shell expands "~": write ${HOME}`, key)
		}
	}
	if node.HTTPToken, err = r.keys.Decrypt(node.HTTPToken); err != nil {
		return node, v.placeOf("http_token").Errorf("http_token: %w", err)
	}
	if err := node.complete(r.dir, "node.http_token"); err != nil {
		return node, v.placeOf("http").Wrap(err)
	}
	if node.EncryptQueue && r.keys == nil {
		return node, v.placeOf("encrypt_queue").Errorf("encrypt_queue needs a key, which the config file cannot hold: make one with sqlsync keygen, and give it as $%s or --key-file", crypto.KeyVariable)
	}
	if node.HTTPAdvertise = strings.TrimSuffix(node.HTTPAdvertise, "/"); node.HTTPAdvertise != "" && !isOrigin(node.HTTPAdvertise) {
		return node, v.placeOf("http_advertise").Errorf("http_advertise: write http://HOST:PORT or https://HOST:PORT, with no user or path")
	}
	err = node.findCertificate(v, r.dir)
	return node, err
}

func isOrigin(text string) bool {
	u, err := url.Parse(text)
	return err == nil && u.Hostname() != "" && (text == "http://"+u.Host || text == "https://"+u.Host)
}

func (n *Node) findCertificate(v *value, dir string) error {
	switch {
	case n.HTTPCert == "" && n.HTTPKey == "":
		return nil
	case n.HTTPKey == "":
		return v.placeOf("http_cert").Errorf("http_cert needs http_key: add the path of the certificate's private key")
	case n.HTTPCert == "":
		return v.placeOf("http_key").Errorf("http_key needs http_cert: add the path of the certificate")
	case strings.Contains(n.HTTPCert+n.HTTPKey, "-----BEGIN"):
		return v.placeOf("http_key").Errorf("http_cert and http_key are the paths of PEM files, not their contents")
	}
	n.HTTPCert, n.HTTPKey = from(dir, n.HTTPCert), from(dir, n.HTTPKey)
	if _, err := tls.LoadX509KeyPair(n.HTTPCert, n.HTTPKey); err != nil {
		return v.placeOf("http_cert").Errorf("http_cert and http_key must be PEM files of a certificate and its private key: %w", err)
	}
	return nil
}

// from returns where a path leads from a folder.
func from(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(dir, path)
}

// IsLoopback reports whether a host, without a port, can only be this machine.
func IsLoopback(host string) bool {
	return strings.EqualFold(host, "localhost") || net.ParseIP(host).IsLoopback()
}

// complete fills in the node's defaults and checks its address. tokenName is how the user sets a token.
func (n *Node) complete(dir, tokenName string) error {
	if n.Name == "" {
		host, _ := os.Hostname() // a cluster refuses a name that it has already
		n.Name = cmp.Or(host, "localhost")
	}
	n.DataDir = from(dir, cmp.Or(n.DataDir, DefaultDataDir))
	if n.HTTP = cmp.Or(n.HTTP, DefaultHTTP); n.HTTP == HTTPOff {
		return nil
	}
	host, port, _ := net.SplitHostPort(n.HTTP) // a failure leaves the port empty
	if _, err := strconv.ParseUint(port, 10, 16); err != nil {
		return fmt.Errorf("the HTTP address must be HOST:PORT, such as %s, or %s", DefaultHTTP, HTTPOff)
	}
	if !IsLoopback(host) && n.HTTPToken == "" {
		return fmt.Errorf("the HTTP address can be reached from other machines: set %s, or listen on 127.0.0.1", tokenName)
	}
	return nil
}
