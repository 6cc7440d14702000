package testdb

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
)

const poolerConfig = `[databases]
* = host=%[1]s port=%[2]d user=%[3]s password=%[4]s
[pgbouncer]
listen_addr = %[1]s
listen_port = %[5]d
unix_socket_dir =
auth_type = any
pool_mode = transaction
default_pool_size = %[6]d
server_tls_sslmode = prefer
server_round_robin = 1
`

// Pooled returns a PostgreSQL database as it is reached through a PgBouncer in transaction mode,
// which shares the given number of server connections among its clients and ends with the test.
func (d *Database) Pooled(t testing.TB, connections int) *Database {
	t.Helper()
	return d.PooledAs(t, User, connections)
}

// PooledAs is Pooled with server connections of another user, who has the superuser's password.
func (d *Database) PooledAs(t testing.TB, user string, connections int) *Database {
	t.Helper()
	program, err := pgBouncer.Program("pgbouncer")
	Must(t, err)
	pooler, err := newPlot("pgbouncer", syscall.SIGKILL)
	Must(t, err)
	t.Cleanup(func() { Must(t, pooler.clear()) })

	config := filepath.Join(pooler.dir, "pgbouncer.ini")
	Must(t, os.WriteFile(config, fmt.Appendf(nil, poolerConfig, loopback, d.Server.Port, user, Password, pooler.Port, connections), 0o600))
	cmd := exec.Command(program, config)
	if os.Geteuid() == 0 {
		cmd.Args = append(cmd.Args, "--user=nobody")
	}
	Must(t, cmd.Start())
	pooler.janitor.watch(cmd.Process.Pid)
	t.Cleanup(func() {
		Must(t, cmd.Process.Kill())
		_ = cmd.Wait() // it was killed
		pooler.janitor.watch(0)
	})

	address := d.Server.url(d.Name)
	address.Host = pooler.Addr
	pooled := &Database{Engine: d.Engine, Name: d.Name, URL: address.String(), Server: d.Server}
	// With binary_parameters the driver prepares and runs a statement in one exchange.
	pooled.open(t, "postgres", pooled.URL+"?sslmode=disable&binary_parameters=yes")
	Eventually(t, "PgBouncer to start", pooled.unpooled.Ping)
	return pooled
}
