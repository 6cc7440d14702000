package client_test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/sqlsync-io/sqlsync/client"
	"github.com/sqlsync-io/sqlsync/internal/testdb"
	"github.com/sqlsync-io/sqlsync/internal/testnode"
)

const databaseConfig = `
node: {http: "%s", http_token: a-token-of-the-node, http_cert: cert.pem, http_key: key.pem}
groups:
  shop:
    source: %q
    retention: 1h
    subscribers:
      tables:
        - {name: orders, where: status != "draft", exclude: [card], mask: {email: redact}, rename: sales}
  closed:
    source: %[2]q
    listeners:
      log: {type: jsonl, tables: [secrets], params: {path: log.jsonl}}
`

// certify writes a certificate for the loopback address, and returns a configuration that trusts it.
func certify(t *testing.T, dir string) *tls.Config {
	authority, roots := testdb.NewAuthority(t), x509.NewCertPool()
	_, _, err := authority.Issue(dir)
	testdb.Must(t, err)
	roots.AppendCertsFromPEM([]byte(testnode.Read(t, authority.File)))
	return &tls.Config{RootCAs: roots}
}

func TestSubscriberOfADatabaseSeesOnlyWhatIsAllowed(t *testing.T) {
	source, home, addr := testdb.New(t, testdb.Postgres), testnode.New(t), testdb.Ports(t)
	source.Exec(t, "CREATE TABLE orders (id int PRIMARY KEY, status text, card text, email text); CREATE TABLE secrets (id int PRIMARY KEY)")
	trust := certify(t, home.Dir)
	testnode.Write(t, home.Dir, "sqlsync.yaml", fmt.Sprintf(databaseConfig, addr, source.URL))
	home.Start(t, "run", "-c", "sqlsync.yaml")
	ctx, cancel := context.WithTimeout(t.Context(), 90*time.Second)
	defer cancel()
	connect := func(group string, trust *tls.Config) (*client.Client, error) {
		c := must(client.New(client.Config{URL: "https://:a-token-of-the-node@" + addr.String(), Group: group, TLS: trust, Exceptions: client.ExceptionFunc(func(err error) { t.Log(err) })}))
		t.Cleanup(func() { c.Close() })
		return c, c.Connect(ctx)
	}
	changes := make(chan string, 10)
	subscription := client.Subscribe{Handler: func(_ context.Context, m *client.Message) error {
		change, err := m.Change()
		changes <- fmt.Sprintf("%s %s %s", change.Op, change.Source.Table, change.After)
		return err
	}}
	must(must(connect("shop", trust)).Subscribe(ctx, subscription))
	source.Exec(t, `INSERT INTO secrets VALUES (1); INSERT INTO orders VALUES (1, 'draft', '4111', 'a@b');
		UPDATE orders SET status = 'paid'; UPDATE orders SET status = 'draft'`)
	for _, want := range []string{`c sales {"id":1,"status":"paid","email":"***"}`, `d sales null`} {
		select {
		case got := <-changes:
			if got != want {
				t.Errorf("got %s, want %s", got, want)
			}
		case <-ctx.Done():
			t.Fatalf("%s has not come", want)
		}
	}

	closed := must(connect("closed", trust))
	if _, err := closed.Subscribe(ctx, subscription); !errors.Is(err, client.ErrForbidden) {
		t.Errorf("a group without a subscribers section answers with %v", err)
	}
	must(closed.Upsert(ctx, "secrets", map[string]int{"id": 2}))
	if err := closed.Flush(ctx); !errors.Is(err, client.ErrForbidden) {
		t.Errorf("a database's group answers a write with %v", err)
	}
	if _, err := connect("shop", nil); !errors.As(err, new(*tls.CertificateVerificationError)) {
		t.Errorf("a certificate that is not trusted gives %v", err)
	}
}
