package cli

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sqlsync-io/sqlsync/internal/admin"
	"github.com/sqlsync-io/sqlsync/internal/config"
)

// remote makes a command one that talks to a node.
func remote(cmd *cobra.Command, run func(client admin.Client, args []string) error) *cobra.Command {
	cmd.Flags().String("addr", config.DefaultHTTP, "the node's `HOST:PORT`, after https:// if it has a certificate")
	cmd.Flags().String("token", "", "the node's `TOKEN` (default $"+tokenVariable+")")
	cmd.Flags().String("ca", "", "trust the certificates in this PEM `FILE`, in place of the system's; implies https://")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		client, err := clientOf(cmd)
		if err != nil {
			return err
		}
		return run(client, args)
	}
	return cmd
}

// clientOf reads the flags that remote has added.
func clientOf(cmd *cobra.Command) (admin.Client, error) {
	address, token, authority := cmd.Flag("addr").Value.String(), cmd.Flag("token").Value.String(), cmd.Flag("ca").Value.String()
	bare, secure := strings.CutPrefix(address, "https://")
	if !secure {
		bare = strings.TrimPrefix(address, "http://")
	}
	bare = strings.TrimSuffix(bare, "/")
	host, port, err := net.SplitHostPort(bare)
	if err != nil || strings.ContainsAny(bare, "/@?# ") {
		return admin.Client{}, usageError(cmd, "--addr takes HOST:PORT or https://HOST:PORT, such as %s", config.DefaultHTTP)
	}
	client := admin.Client{Addr: net.JoinHostPort(cmp.Or(host, "127.0.0.1"), port), Token: cmp.Or(token, os.Getenv(tokenVariable))}
	if secure || authority != "" {
		if client.TLS, err = trusting(authority); err != nil {
			return client, usageError(cmd, "--ca: %v", err)
		}
	}
	return client, nil
}

// trusting takes a file of certificates, or "" for the system's.
func trusting(file string) (*tls.Config, error) {
	settings := &tls.Config{MinVersion: tls.VersionTLS12}
	if file == "" {
		return settings, nil
	}
	text, err := os.ReadFile(file)
	if settings.RootCAs = x509.NewCertPool(); err == nil && !settings.RootCAs.AppendCertsFromPEM(text) {
		err = errors.New("the file holds no certificate in PEM form")
	}
	return settings, err
}
