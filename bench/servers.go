package main

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/foldgraph/foldgraph/bench/workload"
)

const startTimeout = 2 * time.Minute

// server is the processes that an engine connects to, on loopback.
type server struct {
	url       string
	dir       string
	processes []*exec.Cmd
	quit      syscall.Signal
}

func (s *server) stop() {
	for _, process := range s.processes {
		_ = process.Process.Signal(s.quit) // it may have ended already
		_ = process.Wait()
	}
	_ = os.RemoveAll(s.dir)
}

func (s *server) start(process *exec.Cmd) error {
	process.Stderr = os.Stderr
	err := process.Start()
	if err == nil {
		s.processes = append(s.processes, process)
	}
	return err
}

// watchMemory samples the summed proportional set size until peak is called.
func (s *server) watchMemory() (peak func() float64) {
	done, result := make(chan struct{}), make(chan float64)
	go func() {
		for most := 0.0; ; most = max(most, s.memory()) {
			select {
			case <-done:
				result <- max(most, s.memory())
				return
			case <-time.After(500 * time.Millisecond):
			}
		}
	}()
	return func() float64 { close(done); return <-result }
}

func (s *server) memory() (mb float64) {
	for _, process := range s.processes {
		pid := process.Process.Pid
		children, _ := os.ReadFile(fmt.Sprintf("/proc/%d/task/%d/children", pid, pid))
		for _, field := range append(strings.Fields(string(children)), strconv.Itoa(pid)) {
			member, _ := strconv.Atoi(field)
			mb += workload.Memory(member, "smaps_rollup", "Pss")
		}
	}
	return mb
}

// startCluster starts three NATS servers, which share this machine's cores and disk.
func (s *server) startCluster(ctx context.Context, program string) (err error) {
	if s.dir, err = os.MkdirTemp("", "foldgraph-bench-cluster-"); err != nil {
		return err
	}
	s.quit = syscall.SIGKILL
	routes := make([]string, 3)
	for i := range routes {
		routes[i] = "nats://127.0.0.1:" + workload.FreePort()
	}
	ready := make(chan string, len(routes))
	for i, route := range routes {
		node := exec.Command(program, "node", filepath.Join(s.dir, strconv.Itoa(i)), route, strings.Join(routes, ","))
		workload.Must(node.StdinPipe()) // so that it ends with this process
		output := workload.Must(node.StdoutPipe())
		if err := s.start(node); err != nil {
			return err
		}
		go func() {
			if url, err := bufio.NewReader(output).ReadString('\n'); err == nil {
				ready <- strings.TrimSpace(url)
			}
		}()
	}
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	var urls []string
	for range routes {
		select {
		case url := <-ready:
			urls = append(urls, url)
		case <-ctx.Done():
			return fmt.Errorf("the cluster did not form: %w", ctx.Err())
		}
	}
	s.url = strings.Join(urls, ",")
	return nil
}

// postgresDir holds PostgreSQL's programs, or is empty if it is not installed.
func postgresDir() string {
	found, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb")
	onPath, _ := exec.LookPath("initdb")
	if initdb, err := filepath.EvalSymlinks(onPath); err == nil && onPath != "" {
		found = append(found, initdb)
	}
	if len(found) == 0 {
		return ""
	}
	return filepath.Dir(found[len(found)-1])
}

// startPostgres starts a server with default settings, on a new directory.
func (s *server) startPostgres(ctx context.Context) (err error) {
	if s.dir, err = os.MkdirTemp("", "foldgraph-bench-postgres-"); err != nil {
		return err
	}
	owner, err := unprivileged(s.dir)
	if err != nil {
		return err
	}
	command := func(name string, args ...string) *exec.Cmd {
		cmd := exec.Command(filepath.Join(postgresDir(), name), args...)
		cmd.Dir, cmd.SysProcAttr = s.dir, &syscall.SysProcAttr{Credential: owner}
		cmd.Env = []string{"HOME=" + s.dir} // no setting of the caller's, whose files it may not read
		return cmd
	}
	if output, err := command("initdb", "-D", "data", "-U", "bench", "-A", "trust", "-E", "UTF8", "--no-locale").CombinedOutput(); err != nil {
		return fmt.Errorf("initdb: %w: %s", err, output)
	}
	port := workload.FreePort()
	s.url, s.quit = "postgres://bench@127.0.0.1:"+port, syscall.SIGQUIT
	if err := s.start(command("postgres", "-D", "data", "-h", "127.0.0.1", "-p", port, "-k", "", "-c", "log_min_messages=panic")); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	for command("pg_isready", "-h", "127.0.0.1", "-p", port, "-U", "bench", "-d", "postgres").Run() != nil {
		if time.Sleep(100 * time.Millisecond); ctx.Err() != nil {
			return fmt.Errorf("PostgreSQL did not start: %w", ctx.Err())
		}
	}
	return nil
}

// unprivileged hands dir to the user postgres if this is root, as whom PostgreSQL will not run.
func unprivileged(dir string) (*syscall.Credential, error) {
	if os.Geteuid() != 0 {
		return nil, nil
	}
	postgres, err := user.Lookup("postgres")
	if err != nil {
		return nil, err
	}
	uid, gid := workload.Must(strconv.Atoi(postgres.Uid)), workload.Must(strconv.Atoi(postgres.Gid))
	return &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}, os.Chown(dir, uid, gid)
}

// isInstalled reports whether the server that an engine needs is on this machine.
func isInstalled(engine string) bool {
	if engine == temporal {
		_, err := exec.LookPath("temporal")
		return err == nil
	}
	return engine != dbosPostgres || postgresDir() != ""
}
