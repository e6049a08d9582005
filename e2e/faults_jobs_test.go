//go:build unix

package e2e

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/foldgraph/foldgraph/events"
)

const (
	// Each node of a job leaves one mark. Its nap is long enough to need a durable timer.
	jobGraph = `name: job
state: {n: {type: integer}, flaky: {type: boolean}, marks: {reducer: append}}
nodes:
  local: {script: '{"marks": ["local %d" % state["n"]]}'}
  charge:
    http: {url: "${CHARGE_URL}"}
    request: task.thread
    response: '{"marks": ["charge " + reply]}'
    retry: {attempts: 20, backoff: 50ms}
  work: {queue: shipping, retry: {attempts: 20, backoff: 50ms}}
  nap: {sleep: 1200ms}
  ask: {script: '{"marks": ["ask " + interrupt(state["n"])]}'}
edges:
  - {from: START, to: local}
  - {from: local, to: [charge, work]}
  - {from: [charge, work], to: nap}
  - {from: nap, to: ask}
`
	jobWorker = `case $task in *'"attempt":1,'*'"flaky":true'*) echo '{"error": {"message": "flaky", "retry": true}}'; exit; esac
n=${task#*'"n":'}; echo "{\"update\": {\"marks\": [\"work ${n%%[!0-9]*}\"]}}"`

	jobsInFlight = 300
	warmUpJobs   = 8
	flakyEvery   = 7
)

// jobLoad runs the job graph once on each of many threads.
type jobLoad struct {
	t         *testing.T
	chargeURL string
	ledger    *keyLedger
	count     atomic.Int64
	charges   atomic.Int64
}

func newJobLoad(t *testing.T) *jobLoad {
	l := &jobLoad{t: t, ledger: &keyLedger{t: t, keys: map[string]string{}}}
	provider := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		thread, err := io.ReadAll(r.Body)
		if err != nil {
			return // its caller was killed
		}
		l.ledger.note("charge "+string(thread), r.Header.Get("Idempotency-Key"))
		w.Header().Set("Connection", "close") // idle connections would count in the footprint
		if w.Header().Set("Content-Type", "application/json"); l.charges.Add(1)%flakyEvery == 0 {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
		_, _ = w.Write(thread)
	}))
	t.Cleanup(provider.Close)
	l.chargeURL = provider.URL
	return l
}

func (l *jobLoad) begun() int { return int(l.count.Load()) }

func (l *jobLoad) warmUp(ctx context.Context, api *retryingClient) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	var jobs sync.WaitGroup
	for range warmUpJobs {
		jobs.Go(func() { l.job(ctx, api) })
	}
	if jobs.Wait(); l.t.Failed() {
		api.check()
		l.t.FailNow()
	}
	api.cluster.awaitRest()
}

// run starts jobs until loading ends, and returns when each has had its answer.
func (l *jobLoad) run(ctx, loading context.Context, api *retryingClient) {
	var jobs sync.WaitGroup
	defer jobs.Wait()
	slots := make(chan struct{}, jobsInFlight)
	for idle(loading, time.Second/time.Duration(*faultRate)) {
		select {
		case slots <- struct{}{}:
			jobs.Go(func() { l.job(ctx, api); <-slots })
		default:
		}
	}
}

// job starts a run, and answers its interrupt. A caller who waits makes a service
// look at the thread, so every other one only reads, and would show a lost wake-up.
func (l *jobLoad) job(ctx context.Context, api *retryingClient) {
	n := l.count.Add(1)
	thread, wait := fmt.Sprint("job-", n), n%2 == 0
	result, err := api.call(ctx, "run", fmt.Sprintf(
		`{"graph": "job", "thread": %q, "input": {"n": %d, "flaky": %t}, "request_id": "run", "wait": %t}`, thread, n, n%flakyEvery == 0, wait))
	for err == nil && result.Status == events.Running {
		idle(ctx, 2*time.Second)
		result, err = api.call(ctx, "state", fmt.Sprintf(`{"thread": %q}`, thread))
	}
	if err == nil && result.Status == events.Interrupted {
		result, err = api.call(ctx, "resume", fmt.Sprintf(`{"thread": %q, "value": "%d", "request_id": "answer", "wait": %t}`, thread, n, wait))
	}
	if err != nil || result.Status != events.Done && (wait || result.Status != events.Running) {
		l.t.Errorf("%s: %v: %+v", thread, err, api.cluster.result(thread))
	}
}

func (l *jobLoad) check(c *faultCluster) {
	c.awaitRest()
	tasks := c.deliveries()
	for _, task := range tasks {
		l.ledger.note("work "+task.Thread, task.Key)
	}
	var readers sync.WaitGroup
	var next atomic.Int64
	for range 8 {
		readers.Go(func() {
			for n := next.Add(1); n <= l.count.Load(); n = next.Add(1) {
				result := c.result(fmt.Sprint("job-", n))
				want := fmt.Sprintf("done 4 [local %d charge job-%[1]d work %[1]d ask %[1]d]", n)
				if got := fmt.Sprintf("%s %d %v", result.Status, result.Step, result.Values["marks"]); got != want {
					l.t.Errorf("job-%d: got %s, want %s", n, got, want)
				}
			}
		})
	}
	readers.Wait()
	distinct := map[string]bool{}
	for _, key := range l.ledger.keys {
		distinct[key] = true
	}
	if len(distinct) != 2*l.begun() || len(tasks) < l.begun()+l.begun()/flakyEvery {
		l.t.Errorf("%d jobs with two effects each had %d keys, and %d deliveries", l.begun(), len(distinct), len(tasks))
	}
	l.t.Logf("%d runs were checked, with %d deliveries to workers and %d HTTP calls", l.begun(), len(tasks), l.charges.Load())
}
