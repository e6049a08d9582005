package main

import (
	"strings"
	"testing"

	"github.com/foldgraph/foldgraph/bench/workload"
)

// The programs check their own results, so a run that ends has the right ones.
// With -short, DBOS is not built.
func TestEverySuiteRunsAtASmallSize(t *testing.T) {
	o := options{only: ": (foldgraph|scripts|cli|stock-worker|go-worker|bare|serve|dbos-sqlite)$", runs: 1, shrink: 500, bin: t.TempDir()}
	if testing.Short() {
		o.only = strings.Replace(o.only, "|dbos-sqlite", "", 1)
	}
	for name, s := range suites {
		o.suite = name
		report, err := run(t.Context(), o)
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		for _, trials := range s.trials {
			if row := "| " + trials[0].name + " | " + trials[0].engine + " |"; !strings.Contains(report, row) {
				t.Errorf("the report lacks %q:\n%s", row, report)
			}
		}
	}
}

func TestATargetComparesMediansWithTheBestPeer(t *testing.T) {
	rates := func(values ...float64) (runs []workload.Figures) {
		for _, value := range values {
			runs = append(runs, workload.Figures{"rate": value})
		}
		return runs
	}
	measured := results{{chain, goNodes}: rates(900, 300, 100), {chain, dbosSQLite}: rates(100), {chain, dbosPostgres}: rates(100, 300)}
	got := measured.verdicts([]target{overPeers(chain, 1.5), overPeers(chain, 2), overPeers(chat, 1)})
	if !strings.Contains(got, "| 1.50 | at least 1.50 | met |") || !strings.Contains(got, "| 1.50 | at least 2.00 | MISSED |") || strings.Contains(got, "chat") {
		t.Errorf("got:\n%s", got)
	}
}
