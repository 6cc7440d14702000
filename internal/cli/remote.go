package cli

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"os"
	"strings"
	"time"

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

// duration is a flag that is written as in a config file.
type duration time.Duration

func (d *duration) Set(text string) error {
	parsed, err := config.ParseDuration(text)
	*d = duration(parsed)
	return err
}

func (d *duration) String() string { return time.Duration(*d).String() }

func (*duration) Type() string { return "duration" }

func waitCommand() *cobra.Command {
	timeout := admin.DefaultWait
	cmd := &cobra.Command{Use: "wait", Short: "Wait until every started listener has all that is committed now", Args: argumentCount(0, 0)}
	cmd.Example = "  sqlsync wait --timeout 10m"
	cmd.Flags().Var((*duration)(&timeout), "timeout", "how long to wait")
	return remote(cmd, func(client admin.Client, _ []string) error {
		if timeout <= 0 {
			return usageError(cmd, "--timeout must be more than zero")
		}
		return client.Wait(cmd.Context(), timeout)
	})
}

// inquiry makes a command that prints a node's answer, as text or as JSON.
func inquiry[T any](name, summary string, ask func(admin.Client, context.Context) (T, error), text func(T) string) *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{Use: name, Short: summary, Args: argumentCount(0, 0)}
	cmd.Example = fmt.Sprintf("  sqlsync %s\n  sqlsync %[1]s --addr 10.0.0.2:7070 --json", name)
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return remote(cmd, func(client admin.Client, _ []string) error {
		answer, err := ask(client, cmd.Context())
		if err != nil {
			return err
		}
		return sayResult(asJSON, answer, text(answer))
	})
}
