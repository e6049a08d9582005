// Command bench measures foldgraph beside DBOS and Temporal, and prints Markdown tables of
// medians and of targets. It runs on Linux, from its own directory.
//
// Every measurement has a fresh process and a fresh store. The engines take
// turns, so that a noisy stretch hits them all.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"regexp"
	"slices"
	"syscall"
	"time"

	"github.com/foldgraph/foldgraph/bench/workload"
)

const (
	jobTimeout     = 10 * time.Minute
	slowedVariable = "BENCH_SLOW_DISK"
)

type options struct {
	suite  string
	only   string
	runs   int
	shrink int
	bin    string

	baseline string
	fsync    time.Duration
}

func main() {
	var o options
	flag.StringVar(&o.suite, "suite", "mesh", "mesh, local, cluster, growth or large")
	flag.StringVar(&o.only, "only", "", `a regular expression for the "workload: engine" pairs to run`)
	flag.IntVar(&o.runs, "runs", 5, "runs of each, for the median")
	flag.IntVar(&o.shrink, "shrink", 1, "divide every size by this, to check that it all works")
	flag.StringVar(&o.bin, "bin", "", "keep the programs in this directory, and build only those that it lacks")
	flag.StringVar(&o.baseline, "baseline", "", "also measure the programs that -bin kept in this directory at another commit")
	flag.DurationVar(&o.fsync, "fsync", 0, "add this to every fsync, as a network disk would; it needs strace")
	flag.Parse()
	log.SetFlags(0)
	if o.fsync > 0 && os.Getenv(slowedVariable) == "" {
		log.Fatal(restartOnSlowDisk(o.fsync))
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	report, err := run(ctx, o)
	if stop(); err != nil {
		log.Fatal(err)
	}
	fmt.Print(report)
}

// restartOnSlowDisk replaces this process with one under strace, which delays the fsyncs of all that it starts.
func restartOnSlowDisk(delay time.Duration) error {
	strace, err := exec.LookPath("strace")
	if err != nil {
		return err
	}
	args := []string{
		"strace", "-f", "--seccomp-bpf", "-o", os.DevNull, "-e", "trace=fsync,fdatasync",
		"-e", fmt.Sprintf("inject=fsync,fdatasync:delay_exit=%d", delay.Microseconds()),
	}
	return syscall.Exec(strace, append(args, os.Args...), append(os.Environ(), slowedVariable+"=1"))
}

func run(ctx context.Context, o options) (string, error) {
	s, known := suites[o.suite]
	only, err := regexp.Compile(o.only)
	if err != nil || !known || o.runs < 1 || o.shrink < 1 {
		return "", fmt.Errorf("bad -suite, -only, -runs or -shrink; see -help")
	}
	trials := slices.DeleteFunc(slices.Concat(s.trials...), func(t trial) bool {
		return !only.MatchString(t.String()) || !isInstalled(t.engine) || t.isBaseline() && o.baseline == ""
	})
	r, err := newRig(o)
	if err != nil {
		return "", err
	}
	defer r.close()
	if err := r.prepare(ctx, trials); err != nil {
		return "", err
	}
	before, measured := conditions(r.dir), results{}
	for round := range o.runs {
		for _, t := range trials {
			figures, err := r.measure(ctx, t)
			if err != nil {
				return "", fmt.Errorf("%v: %w", t, err)
			}
			measured[t] = append(measured[t], figures)
			log.Printf("run %d of %d: %v: %s", round+1, o.runs, t, describe(figures))
		}
	}
	if o.fsync > 0 {
		s.targets = s.onSlowDisk
	}
	return fmt.Sprintf("%s\nBefore: %s. After: %s. Medians of %d.\n\n%s%s",
		machine(), before, conditions(r.dir), o.runs, measured.table(trials), measured.verdicts(s.targets)), nil
}

// rig holds the programs and the servers of one run.
type rig struct {
	options
	dir     string
	jobs    int
	servers map[string]*server // by what trial.server returns
}

func newRig(o options) (r *rig, err error) {
	r = &rig{options: o, servers: map[string]*server{}}
	if r.dir, err = os.MkdirTemp("", "foldgraph-bench-"); err != nil {
		return nil, err
	}
	if r.bin == "" {
		r.bin = filepath.Join(r.dir, "bin")
	}
	r.bin, err = filepath.Abs(r.bin)
	return r, err
}

func (r *rig) close() {
	for _, s := range r.servers {
		s.stop()
	}
	_ = os.RemoveAll(r.dir) // it is under the temporary directory
}

// prepare builds the programs and starts the servers that the trials need.
func (r *rig) prepare(ctx context.Context, trials []trial) error {
	for _, t := range trials {
		if err := errors.Join(r.buildFor(ctx, t), r.startFor(ctx, t)); err != nil {
			return fmt.Errorf("preparing %v: %w", t, err)
		}
	}
	return nil
}

func (r *rig) buildFor(ctx context.Context, t trial) error {
	err := r.build(ctx, ".", "engines/"+t.program())
	switch {
	case err != nil:
		return err
	case t.engine == cli || t.program() == "mesh":
		return r.build(ctx, "..", "cmd/engine")
	case t.job.Workload == "verify":
		return r.build(ctx, "..", "cmd/replay")
	}
	return nil
}

func (r *rig) startFor(ctx context.Context, t trial) error {
	if t.server() == "" || r.servers[t.server()] != nil {
		return nil
	}
	s := new(server)
	r.servers[t.server()] = s
	if !t.job.Cluster {
		return s.startPostgres(ctx)
	}
	if err := r.build(ctx, ".", "engines/foldgraph"); err != nil {
		return err
	}
	return s.startCluster(ctx, filepath.Join(r.bin, "foldgraph"))
}

func (r *rig) build(ctx context.Context, module, pkg string) error {
	program := filepath.Join(r.bin, filepath.Base(pkg))
	if _, err := os.Stat(program); err == nil {
		return nil
	}
	build := exec.CommandContext(ctx, "go", "build", "-C", module, "-buildvcs=false", "-o", program, "./"+pkg)
	build.Stderr = os.Stderr
	return build.Run()
}

func (r *rig) measure(ctx context.Context, t trial) (figures workload.Figures, err error) {
	r.jobs++
	job := t.job
	job.Engine, job.Bin, job.Dir = t.engine, r.bin, filepath.Join(r.dir, fmt.Sprint("job", r.jobs))
	job.Size, job.Width = max(job.Size/r.shrink, 2), max(job.Width/r.shrink, 2)
	programs := r.bin
	if t.isBaseline() {
		job.Engine, job.Bin, job.Baseline = t.plainEngine(), r.baseline, true
	}
	if t.isBaseline() && t.program() == "foldgraph" { // which has the engine in it
		programs = r.baseline
	}
	if err := os.Mkdir(job.Dir, 0o700); err != nil {
		return nil, err
	}
	defer os.RemoveAll(job.Dir)
	s, serverPeak := r.servers[t.server()], func() float64 { return 0 }
	if s != nil {
		job.URL, serverPeak = s.url, s.watchMemory()
	}
	argument, _ := json.Marshal(job) // it holds only text and numbers
	ctx, cancel := context.WithTimeout(ctx, jobTimeout)
	defer cancel()
	program := exec.CommandContext(ctx, filepath.Join(programs, t.program()), string(argument))
	program.Stderr = os.Stderr
	output, err := program.Output()
	peak := serverPeak()
	if err == nil {
		err = json.Unmarshal(output, &figures)
	}
	if err != nil {
		return nil, err
	}
	figures["peak_mb"] += peak
	if s != nil || t.program() == "mesh" || t.engine == temporal {
		delete(figures, "cpu_us") // it lacks the server's
	}
	if t.job.Cluster {
		delete(figures, "stored_mb")
	}
	return figures, nil
}
