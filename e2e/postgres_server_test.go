//go:build node && unix

package e2e

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/foldgraph/foldgraph/internal/logtest"
)

const postgresPassword = "hunter2-of-reports"

// postgresServer is a real one on loopback, whose programs are on the PATH.
type postgresServer struct {
	t     *testing.T
	dir   string
	port  int
	owner *syscall.Credential // nil unless the test is root's, as whom it will not run
	cmd   *exec.Cmd
}

func newPostgres(t *testing.T) *postgresServer {
	dir := logtest.Must(os.MkdirTemp("", "foldgraph-postgres-"))(t) //nolint:usetesting // another user must reach it
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	probe := logtest.Must(net.Listen("tcp", "127.0.0.1:0"))(t)
	logtest.Check(t, probe.Close())
	p := &postgresServer{t: t, dir: dir, port: probe.Addr().(*net.TCPAddr).Port}
	if os.Getuid() == 0 {
		account := logtest.Must(user.Lookup("postgres"))(t)
		uid, gid := logtest.Must(strconv.Atoi(account.Uid))(t), logtest.Must(strconv.Atoi(account.Gid))(t)
		p.owner = &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
		logtest.Check(t, os.Chown(dir, uid, gid))
	}
	logtest.Check(t, os.WriteFile(filepath.Join(dir, "password"), []byte(postgresPassword), 0o644))
	initdb := p.command("initdb", "-D", "data", "--no-sync", "--no-locale", "--encoding", "UTF8",
		"--username", "foldgraph", "--auth", "scram-sha-256", "--pwfile", "password")
	if output, err := initdb.CombinedOutput(); err != nil {
		t.Fatalf("initdb: %v\n%s", err, output)
	}
	p.start()
	t.Cleanup(p.crash)
	return p
}

func (p *postgresServer) command(name string, args ...string) *exec.Cmd {
	cmd := exec.Command(name, args...)
	cmd.Dir, cmd.SysProcAttr = p.dir, &syscall.SysProcAttr{Credential: p.owner}
	return cmd
}

func (p *postgresServer) url(database string) string {
	return fmt.Sprintf("postgres://foldgraph:%s@127.0.0.1:%d/%s?sslmode=disable", postgresPassword, p.port, database)
}

func (p *postgresServer) start() {
	p.cmd = p.command("postgres", "-D", "data", "-h", "127.0.0.1", "-p", strconv.Itoa(p.port), "-k", "", "-F")
	logtest.Check(p.t, p.cmd.Start())
	eventually(p.t, "PostgreSQL to answer", func() bool {
		conn, err := pgx.Connect(p.t.Context(), p.url("postgres"))
		return err == nil && conn.Close(p.t.Context()) == nil
	})
}

// crash ends the server with no shutdown, so that its next start recovers.
func (p *postgresServer) crash() {
	_ = p.cmd.Process.Signal(syscall.SIGQUIT) // it may have ended
	_ = p.cmd.Wait()
}

// query returns each row's values.
func (p *postgresServer) query(statement string) [][]any {
	p.t.Helper()
	ctx := p.t.Context()
	conn := logtest.Must(pgx.Connect(ctx, p.url("postgres")))(p.t)
	defer conn.Close(ctx)
	values := func(row pgx.CollectableRow) ([]any, error) { return row.Values() }
	return logtest.Must(pgx.CollectRows(logtest.Must(conn.Query(ctx, statement))(p.t), values))(p.t)
}
