package check

import (
	"strings"
	"testing"

	"github.com/sqlsync-io/sqlsync/internal/testdb"
	"github.com/sqlsync-io/sqlsync/internal/testnode"
)

func TestCertificatesAreChecked(t *testing.T) {
	t.Parallel()
	options := map[testdb.Engine]string{testdb.Postgres: "?sslmode=verify-full&sslrootcert="}
	if testdb.Full() {
		options[testdb.MariaDB], options[testdb.MySQL] = "?ssl-mode=verify_identity&ssl-ca=", "?ssl-ca="
	}
	for engine, verifying := range options {
		t.Run(string(engine), func(t *testing.T) {
			authority, node, source := testdb.NewAuthority(t), testnode.New(t), shop(t)
			target := testdb.StartSecure(t, engine, authority).NewDatabase(t)
			// A test's certificate lasts a day.
			testnode.Mentions(t, check(t, node, 0, source.URL, target.URL+verifying+authority.File).said("listener"), "warning: the server's certificate expires on")
			testnode.Mentions(t, check(t, node, 1, source.URL, target.URL+verifying+testdb.NewAuthority(t).File).said("listener"), "problem:", "unknown authority")
			if said := check(t, node, 0, source.URL, target.URL).said("listener"); strings.Contains(said, "certificate") {
				t.Errorf("on loopback, and with no check of the certificate: %s", said)
			}
		})
	}
}
