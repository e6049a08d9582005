package fold_test

import (
	"fmt"
	"testing"
	"time"
)

func retrying(retry string) string {
	return fmt.Sprintf("nodes: {job: {queue: jobs, retry: {attempts: 9, %s}}}\nedges: [{from: START, to: job}]", retry)
}

func TestBackoffStopsAtItsCeiling(t *testing.T) {
	for retry, want := range map[string]time.Duration{
		"backoff: 10s, max_backoff: 15s": 15 * time.Second,
		"backoff: 1h, max_backoff: 6h":   6 * time.Hour,
		"max_backoff: 100ms":             100 * time.Millisecond,
		"backoff: 20m":                   time.Hour,
		"backoff: 2h":                    2 * time.Hour,
	} {
		d := newDriver(t, retrying(retry))
		d.run(`{}`)
		var wait time.Duration
		for range 5 {
			d.answerTask(d.only(), `"error":{"message":"busy"}`)
			d.settle()
			wait = d.thread.Due().Std().Sub(d.now.Std())
			if wait > want {
				t.Errorf("%s: it waits %v", retry, wait)
			}
			d.now = d.thread.Due()
		}
		d.equal(retry, wait.String(), want.String())
	}
}

func TestOnlyACeilingOtherThanTheDefaultChangesTheVersion(t *testing.T) {
	d := newDriver(t, retrying("backoff: 1s"))
	d.equal("the version", d.parse(retrying("max_backoff: 1h")).Version, d.graph.Version)
	if d.parse(retrying("max_backoff: 2h")).Version == d.graph.Version {
		t.Error("another ceiling gives the same version")
	}
}
