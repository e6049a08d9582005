package main

import (
	"fmt"
	"strings"

	"github.com/foldgraph/foldgraph/bench/workload"
)

// The engines. A job's program knows them by these names.
const (
	goNodes      = "foldgraph"    // Go nodes, through the public API
	scripts      = "scripts"      // script nodes, through the public API
	cli          = "cli"          // script nodes, through the engine command
	stockWorker  = "stock-worker" // engine serve, and a worker on the NATS client alone
	goWorker     = "go-worker"    // engine serve, and foldgraph.Work
	bare         = "bare"         // only the messages of a step through a queue
	served       = "serve"        // engine serve, with script nodes
	temporal     = "temporal"
	dbosSQLite   = "dbos-sqlite"
	dbosPostgres = "dbos-postgres"
)

// baseline follows the name of an engine that is measured as it was at another commit.
const baseline = " (baseline)"

// A load is a workload at one size.
type load struct {
	name string
	job  workload.Job
}

var (
	chain      = load{"chain", workload.Job{Workload: "chain", Size: 1000}}
	lazyChain  = load{"lazy chain", workload.Job{Workload: "chain", Size: 1000, Lazy: true}}
	fanOut1k   = load{"fan-out 1,000", workload.Job{Workload: "fan-out", Size: 1000}}
	fanOut10k  = load{"fan-out 10,000", workload.Job{Workload: "fan-out", Size: 10_000}}
	threads64  = load{"threads, 64 at a time", workload.Job{Workload: "threads", Size: 500, Width: 64}}
	threads512 = load{"threads, 512 at a time", workload.Job{Workload: "threads", Size: 1024, Width: 512}}
	chat       = load{"chat", workload.Job{Workload: "chat", Size: 1000}}
	example    = load{"the report example", workload.Job{Workload: "report"}}
	verify     = load{"verify 200,000 events", workload.Job{Workload: "verify", Size: 200_000, Lazy: true}}

	oneThread = load{"one thread", workload.Job{Workload: "chain", Size: 500}}
	triggered = load{"runs from a trigger", workload.Job{Workload: "trigger", Size: 2000}}

	longChain = load{"lazy chain 10,000", workload.Job{Workload: "chain", Size: 10_000, Lazy: true}}
	routed    = load{"routed fan-out 10,000", workload.Job{Workload: "routed", Size: 10_000}}
	ballast   = load{"chain beside 1 MB", workload.Job{Workload: "ballast", Size: 1_000_000}}
	flood     = load{"20,000 runs at once", workload.Job{Workload: "threads", Size: 20_000, Width: 20_000}}
	coldRead  = load{"cold read in 1,000,000 events", workload.Job{Workload: "cold-read", Size: 1_000_000, Lazy: true}}
)

func (l load) tenfold() load {
	l.name += ", tenfold"
	l.job.Size *= 10
	return l
}

func (l load) onCluster() load {
	l.name += ", three servers"
	l.job.Cluster = true
	return l
}

// A trial is one engine under one load.
type trial struct {
	load
	engine string
}

func (t trial) String() string { return fmt.Sprintf("%s: %s", t.name, t.engine) }

func (t trial) isBaseline() bool { return t.engine != t.plainEngine() }

func (t trial) plainEngine() string { return strings.TrimSuffix(t.engine, baseline) }

// program is the directory in engines that runs the trial.
func (t trial) program() string {
	switch t.plainEngine() {
	case dbosSQLite, dbosPostgres:
		return "dbos"
	case stockWorker, goWorker, bare, served:
		return "mesh"
	case temporal:
		return "temporal"
	}
	return "foldgraph"
}

// server names what the trial shares with others, and is empty if its program starts all that it needs.
func (t trial) server() string {
	switch {
	case t.job.Cluster:
		return "cluster"
	case t.engine == dbosPostgres:
		return "postgres"
	}
	return ""
}

func (l load) on(engines ...string) (trials []trial) {
	for _, engine := range engines {
		trials = append(trials, trial{l, engine})
	}
	return trials
}

type suite struct {
	trials  [][]trial
	targets []target
	// onSlowDisk are the targets with -fsync.
	onSlowDisk []target
}

var suites = map[string]suite{
	"mesh": {
		trials: [][]trial{
			threads64.onCluster().on(stockWorker, goWorker, bare, stockWorker+baseline),
			oneThread.onCluster().on(stockWorker, goWorker, bare, stockWorker+baseline),
			triggered.onCluster().on(served, served+baseline),
			threads64.on(stockWorker, goWorker, bare, stockWorker+baseline, dbosPostgres, temporal),
			oneThread.on(stockWorker, goWorker, bare, stockWorker+baseline, dbosPostgres, temporal),
			triggered.on(served, served+baseline),
		},
		targets: []target{
			over(threads64.onCluster(), stockWorker, bare, 0.7), over(oneThread.onCluster(), stockWorker, bare, 0.7),
			over(threads64, stockWorker, stockWorker+baseline, 1.7), over(threads64, goWorker, stockWorker+baseline, 3),
			over(triggered.onCluster(), served, served+baseline, 10), over(triggered, served, served+baseline, 4),
		},
		onSlowDisk: []target{over(threads64, goWorker, dbosPostgres, 1)},
	},
	"local": {
		trials: [][]trial{
			threads64.on(goNodes, goNodes+baseline, dbosSQLite, dbosPostgres, scripts),
			threads512.on(goNodes, goNodes+baseline, dbosSQLite, dbosPostgres),
			fanOut1k.on(goNodes, goNodes+baseline, dbosSQLite, dbosPostgres),
			fanOut10k.on(goNodes, goNodes+baseline, cli, dbosSQLite, dbosPostgres),
			chain.on(goNodes, goNodes+baseline, cli, dbosSQLite, dbosPostgres),
			lazyChain.on(goNodes, goNodes+baseline, cli, dbosSQLite, dbosPostgres),
			chat.on(goNodes, goNodes+baseline, cli, dbosSQLite, dbosPostgres),
			verify.on(scripts),
			example.on(cli),
		},
		targets: []target{
			overPeers(threads64, 2.5), overPeers(threads512, 5), overPeers(fanOut10k, 15), overPeers(chain, 0.8), overPeers(lazyChain, 2),
			atMost(chat, "stored_mb", 2.2), atMost(chat, "state_ms", 10), atMost(chat, "steps_ms", 10), atMost(chat, "history_ms", 10),
			atMost(threads64, "peak_mb", 100),
			{name: verify.name + ": events/s", of: measure{trial{verify, scripts}, "rate"}, least: 100_000},
			besideGo(threads64, scripts), besideGo(fanOut10k, cli), besideGo(chain, cli), besideGo(lazyChain, cli), besideGo(chat, cli),
			overBaseline(threads64), overBaseline(threads512), overBaseline(fanOut1k), overBaseline(fanOut10k),
			overBaseline(chain), overBaseline(lazyChain), overBaseline(chat),
		},
	},
	"cluster": {
		trials: [][]trial{
			threads64.onCluster().on(goNodes), threads512.onCluster().on(goNodes), fanOut10k.onCluster().on(goNodes),
			chain.onCluster().on(goNodes), chat.onCluster().on(goNodes),
		},
	},
	"growth": growth(longChain, routed, threads64, chat, ballast),
	"large": {
		trials:  [][]trial{flood.on(goNodes), coldRead.on(goNodes)},
		targets: []target{atMost(coldRead, "stall_ms", 50)},
	},
}

func growth(loads ...load) (s suite) {
	for _, small := range loads {
		large := small.tenfold()
		s.trials = append(s.trials, small.on(goNodes), large.on(goNodes))
		for _, figure := range []string{"seconds", "stored_mb"} {
			s.targets = append(s.targets, target{
				name: large.name + ": growth in " + figure, most: 12,
				of: measure{trial{large, goNodes}, figure}, over: []measure{{trial{small, goNodes}, figure}},
			})
		}
	}
	s.targets = append(s.targets, atMost(routed.tenfold(), "peak_mb", 500))
	return s
}

// A measure is the median of one figure of a trial.
type measure struct {
	trial
	figure string
}

// A target bounds a measure, or its ratio to the greatest of some others.
type target struct {
	name        string
	of          measure
	over        []measure
	least, most float64
}

func overPeers(l load, least float64) target {
	return target{
		name: l.name + ": rate over the best peer's", least: least,
		of: measure{trial{l, goNodes}, "rate"}, over: []measure{{trial{l, dbosSQLite}, "rate"}, {trial{l, dbosPostgres}, "rate"}},
	}
}

func over(l load, engine, other string, least float64) target {
	return target{
		name: l.name + ": " + engine + " over " + other, least: least,
		of: measure{trial{l, engine}, "rate"}, over: []measure{{trial{l, other}, "rate"}},
	}
}

func besideGo(l load, engine string) target { return over(l, engine, goNodes, 2.0/3) }

func overBaseline(l load) target { return over(l, goNodes, goNodes+baseline, 0.9) }

func atMost(l load, figure string, most float64) target {
	return target{name: l.name + ": " + figure, of: measure{trial{l, goNodes}, figure}, most: most}
}
