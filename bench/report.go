package main

import (
	"fmt"
	"maps"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/foldgraph/foldgraph/bench/workload"
)

// results holds the figures of each run of a trial.
type results map[trial][]workload.Figures

func (r results) sorted(m measure) (values []float64) {
	for _, figures := range r[m.trial] {
		if value, found := figures[m.figure]; found {
			values = append(values, value)
		}
	}
	slices.Sort(values)
	return values
}

// median is 0 for what was not measured.
func (r results) median(m measure) float64 { return middle(r.sorted(m)) }

func middle(sorted []float64) float64 {
	if len(sorted) == 0 {
		return 0
	}
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

func (r results) table(trials []trial) string {
	columns := []string{"rate", "seconds", "stored_mb", "peak_mb"}
	text := "| workload | engine | per second | seconds | stored MB | peak MB | slowest to fastest | also |\n|---|---|--:|--:|--:|--:|---|---|\n"
	for _, t := range trials {
		others := workload.Figures{}
		for figure := range r[t][0] {
			others[figure] = r.median(measure{t, figure})
		}
		cells := []string{t.name, t.engine}
		for _, figure := range columns {
			cells = append(cells, round(others[figure]))
			delete(others, figure)
		}
		spread := "-"
		if rates := r.sorted(measure{t, "rate"}); len(rates) > 1 {
			spread = round(rates[0]) + " to " + round(rates[len(rates)-1])
		}
		text += "| " + strings.Join(append(cells, spread, describe(others)), " | ") + " |\n"
	}
	return text
}

// verdicts leaves out the targets whose trials were not run.
func (r results) verdicts(targets []target) (text string) {
	for _, t := range targets {
		value, divisor := r.median(t.of), 0.0
		for _, m := range t.over {
			divisor = max(divisor, r.median(m))
		}
		if value == 0 || t.over != nil && divisor == 0 {
			continue
		}
		if t.over != nil {
			value /= divisor
		}
		bound, met := "at least "+round(t.least), value >= t.least
		if t.most != 0 {
			bound, met = "at most "+round(t.most), value <= t.most
		}
		text += fmt.Sprintf("| %s | %s | %s | %s |\n", t.name, round(value), bound, map[bool]string{true: "met", false: "MISSED"}[met])
	}
	if text == "" {
		return ""
	}
	return "\n| target | measured | wanted | |\n|---|--:|---|---|\n" + text
}

func describe(figures workload.Figures) string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(figures)) {
		parts = append(parts, name+" "+round(figures[name]))
	}
	return strings.Join(parts, ", ")
}

// round keeps three digits.
func round(value float64) string {
	if value <= 0 {
		return "-"
	}
	decimals := 2 - int(math.Floor(math.Log10(value)))
	scale := math.Pow10(decimals)
	return strconv.FormatFloat(math.Round(value*scale)/scale, 'f', max(decimals, 0), 64)
}

func machine() string {
	info, _ := os.ReadFile("/proc/cpuinfo")
	_, model, _ := strings.Cut(string(info), "model name\t: ")
	model, _, _ = strings.Cut(model, "\n")
	text := fmt.Sprintf("%d cores of %s, %s.", runtime.NumCPU(), model, runtime.Version())
	if !isInstalled(dbosPostgres) {
		text += " PostgreSQL is not installed, so DBOS was not measured on it."
	}
	if !isInstalled(temporal) {
		text += " The command temporal is not installed, so Temporal was not measured."
	}
	return text
}

// conditions gives the load, and the cost of an append with its fsync.
func conditions(dir string) string {
	loads, _ := os.ReadFile("/proc/loadavg")
	load, _, _ := strings.Cut(string(loads), " ")
	file := workload.Must(os.Create(filepath.Join(dir, "probe")))
	defer file.Close()
	took := make([]float64, 101)
	for i := range took {
		took[i] = workload.Millis(func() {
			workload.Must(file.Write(make([]byte, 300)))
			workload.Check(file.Sync())
		})
	}
	slices.Sort(took)
	return fmt.Sprintf("load average %s, append and fsync %s ms", load, round(middle(took)))
}
