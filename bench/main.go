// Command bench measures foldgraph beside DBOS, and prints Markdown tables of
// medians and of targets. It runs on Linux, from its own directory.
//
// Every measurement has a fresh process and a fresh store. The engines take
// turns, so that a noisy stretch hits them all.
package main

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/foldgraph/foldgraph/bench/workload"
)

const jobTimeout = 10 * time.Minute

type options struct {
	suite  string
	only   string
	runs   int
	shrink int
	bin    string
}

func main() {
	var o options
	flag.StringVar(&o.suite, "suite", "peers", "peers, cluster, growth or large")
	flag.StringVar(&o.only, "only", "", `a regular expression for the "workload: engine" pairs to run`)
	flag.IntVar(&o.runs, "runs", 5, "runs of each, for the median")
	flag.IntVar(&o.shrink, "shrink", 1, "divide every size by this, to check that it all works")
	flag.StringVar(&o.bin, "bin", "", "keep the programs in this directory, and build only those that it lacks")
	flag.Parse()
	log.SetFlags(0)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	report, err := run(ctx, o)
	if stop(); err != nil {
		log.Fatal(err)
	}
	fmt.Print(report)
}

func run(ctx context.Context, o options) (string, error) {
	s, known := suites[o.suite]
	only, err := regexp.Compile(o.only)
	if err != nil || !known || o.runs < 1 || o.shrink < 1 {
		return "", fmt.Errorf("bad -suite, -only, -runs or -shrink; see -help")
	}
	trials := slices.DeleteFunc(slices.Concat(s.trials...), func(t trial) bool {
		return !only.MatchString(t.String()) || t.engine == dbosPostgres && postgresDir() == ""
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
	return fmt.Sprintf("%s\nBefore: %s. After: %s. Medians of %d.\n\n%s%s",
		machine(), before, conditions(r.dir), o.runs, measured.table(trials), measured.verdicts(s.targets)), nil
}

// rig holds the programs and the servers of one run.
type rig struct {
	options
	dir     string
	jobs    int
	servers map[string]*server // by engine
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

func (t trial) program() string {
	if strings.HasPrefix(t.engine, "dbos") {
		return "dbos"
	}
	return "foldgraph"
}

// prepare builds the programs and starts the servers that the trials need.
func (r *rig) prepare(ctx context.Context, trials []trial) (err error) {
	for _, t := range trials {
		err = r.build(ctx, ".", "engines/"+t.program())
		switch {
		case err != nil || r.servers[t.engine] != nil:
		case t.engine == cli:
			err = r.build(ctx, "..", "cmd/engine")
		case t.job.Workload == "verify":
			err = r.build(ctx, "..", "cmd/replay")
		case t.engine == dbosPostgres:
			r.servers[t.engine] = new(server)
			err = r.servers[t.engine].startPostgres(ctx)
		case t.engine == cluster:
			r.servers[t.engine] = new(server)
			err = r.servers[t.engine].startCluster(ctx, filepath.Join(r.bin, t.program()))
		}
		if err != nil {
			return fmt.Errorf("preparing %v: %w", t, err)
		}
	}
	return nil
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
	if err := os.Mkdir(job.Dir, 0o700); err != nil {
		return nil, err
	}
	defer os.RemoveAll(job.Dir)
	s, serverPeak := r.servers[t.engine], func() float64 { return 0 }
	if s != nil {
		job.URL, serverPeak = s.url, s.watchMemory()
	}
	argument, _ := json.Marshal(job) // it holds only text and numbers
	ctx, cancel := context.WithTimeout(ctx, jobTimeout)
	defer cancel()
	program := exec.CommandContext(ctx, filepath.Join(r.bin, t.program()), string(argument))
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
	if s != nil {
		delete(figures, "cpu_us") // it lacks the server's
	}
	if t.engine == cluster {
		delete(figures, "stored_mb")
	}
	return figures, nil
}
