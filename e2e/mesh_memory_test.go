//go:build linux

package e2e

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"
)

// TestWaitingThreadsCostNoMemory measures a fold service beside a NATS server of
// its own. E2E_WAITING_THREADS=100000 makes it the benchmark.
func TestWaitingThreadsCostNoMemory(t *testing.T) {
	t.Parallel()
	threads, err := strconv.Atoi(os.Getenv("E2E_WAITING_THREADS"))
	if err != nil {
		threads = 300
	}
	d := startNATS(newSite(t), 1, "")
	d.connect()
	served := d.serve(d.write("g.yaml", "name: g\nstate: {n: {}}\nnodes: {wait: {signal: go, timeout: 24h}}\nedges: [{from: START, to: wait}]"))
	var calls errgroup.Group
	calls.SetLimit(64)
	for i := range threads {
		calls.Go(func() error {
			_, err := d.conn.Request("fg.api.run", fmt.Appendf(nil, `{"graph": "g", "thread": "%d"}`, i), patience)
			return err
		})
	}
	d.check(calls.Wait())
	d.poll("every thread to be parked", func() bool {
		for _, partition := range d.store.Partitions() {
			if waiting, held, err := partition.Backlog(t.Context()); err != nil || waiting > 0 || held > 0 {
				return false
			}
		}
		return d.stream("FG_WAKE").State.Msgs == uint64(threads)
	})
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", served.cmd.Process.Pid))
	d.check(err)
	var nowKB, peakKB int
	for line := range strings.Lines(string(status)) {
		_, _ = fmt.Sscanf(line, "VmRSS: %d", &nowKB) // each matches one line
		_, _ = fmt.Sscanf(line, "VmHWM: %d", &peakKB)
	}
	t.Logf("%d waiting threads: %d MB resident, %d MB at the peak", threads, nowKB/1000, peakKB/1000)
	if nowKB == 0 || nowKB > 150_000 {
		t.Errorf("the fold service holds %d kB", nowKB)
	}
	wantJSON(t, d.call("signal", `{"thread": "0", "name": "go", "value": {"n": 1}, "wait": true}`).Values, `{"n": 1}`)
}
