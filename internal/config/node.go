package config

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/sqlsync-io/sqlsync/crypto"
)

type nodeSection struct {
	Name          string   `doc:"The node's name in the status. By default the host name."`
	DataDir       string   `yaml:"data_dir" doc:"The folder that holds the queues."`
	HTTP          string   `doc:"HOST:PORT for the dashboard, metrics and commands, or off."`
	HTTPToken     string   `yaml:"http_token" doc:"The token that requests must present. Required beyond loopback."`
	HTTPCert      string   `yaml:"http_cert" doc:"The PEM file of a certificate, for HTTPS."`
	HTTPKey       string   `yaml:"http_key" doc:"The PEM file of the certificate's private key."`
	HTTPAdvertise string   `yaml:"http_advertise" doc:"The URL at which clients reach this node, if it differs from http."`
	EncryptQueue  bool     `yaml:"encrypt_queue" doc:"Encrypts the queues on disk with the key."`
	ServerGroups  []string `yaml:"server_groups" doc:"The node's labels, which a group's server_group asks for."`
	HostData      bool     `yaml:"host_data" doc:"Whether the node runs groups. If not, it only answers commands."`
}

var nodeDefaults = nodeSection{DataDir: DefaultDataDir, HTTP: DefaultHTTP, HostData: true}

func (r reading) node(v *value) (_ Node, err error) {
	section := nodeDefaults
	found := []error{v.decode(&section)}
	node := Node(section)
	for _, key := range []string{"data_dir", "http_cert", "http_key"} {
		if path := v.child(key); path != nil && strings.HasPrefix(path.text, "~/") {
			found = append(found, path.Errorf(`%s: only a shell expands "~": write ${HOME}`, key))
		}
	}
	if err := node.complete(r.dir, "node.http_token"); err != nil {
		found = append(found, v.placeOf("http").Wrap(err))
	}
	if node.HTTPToken, err = r.keys.Decrypt(node.HTTPToken); err != nil {
		found = append(found, v.placeOf("http_token").Errorf("http_token: %w", err))
	}
	if node.EncryptQueue && r.keys == nil {
		found = append(found, v.placeOf("encrypt_queue").Errorf(
			"encrypt_queue needs a key, which the config file cannot hold: make one with sqlsync keygen, and give it as $%s or --key-file", crypto.KeyVariable))
	}
	if node.HTTPAdvertise = strings.TrimSuffix(node.HTTPAdvertise, "/"); node.HTTPAdvertise != "" && !isOrigin(node.HTTPAdvertise) {
		found = append(found, v.placeOf("http_advertise").Errorf("http_advertise: write http://HOST:PORT or https://HOST:PORT, with no user or path"))
	}
	err = node.findCertificate(v, r.dir)
	return node, errors.Join(append(found, err)...)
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
