package e2e

import (
	"flag"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

var vendorThreads = flag.Int("vendor.threads", 30, "the threads that call the vendor under one limit; 500 is the full size")

func TestAVendorSeesNoMoreThanItsLimitWhileAServiceIsKilled(t *testing.T) {
	const rate, concurrency = 10, 4
	onOneAndThree(t, func(t *testing.T, d *deployment) {
		var mutex sync.Mutex
		var starts []time.Time
		busy, peak := 0, 0
		vendor := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
			mutex.Lock()
			starts, busy = append(starts, time.Now()), busy+1
			peak = max(peak, busy)
			slow := len(starts)%20 < 6 // so that each of the two figures binds in turn
			mutex.Unlock()
			if slow {
				time.Sleep(700 * time.Millisecond)
			}
			mutex.Lock()
			defer mutex.Unlock()
			busy--
		}))
		defer vendor.Close()
		awaitCalls := func(count int) {
			d.poll(fmt.Sprint(count, " calls"), func() bool {
				mutex.Lock()
				defer mutex.Unlock()
				return len(starts) >= count
			})
		}
		d.write("kyc.yaml", fmt.Sprintf(`name: kyc
limits: {vendor: {rate: %d/s, concurrency: %d}}
nodes: {check: {http: {url: %q}, response: None, limit: vendor}}
edges: [{from: START, to: check}]
`, rate, concurrency, vendor.URL))
		doomed := d.serve("kyc.yaml")
		d.serve("kyc.yaml")
		for i := range *vendorThreads {
			d.call("run", fmt.Sprintf(`{"graph": "kyc", "thread": "t%d", "input": {}}`, i))
		}
		awaitCalls(*vendorThreads / 3)
		doomed.kill()
		for i := range *vendorThreads {
			d.awaitDone(fmt.Sprint("t", i))
		}
		d.replay("verify", "t0").ok()

		mutex.Lock()
		defer mutex.Unlock()
		most := 0
		for i, start := range starts {
			end, _ := slices.BinarySearchFunc(starts, start.Add(time.Second), time.Time.Compare)
			most = max(most, end-i)
		}
		t.Logf("%d calls in %v; at most %d in a second, and %d at once", len(starts), time.Since(starts[0]), most, peak)
		if most > rate+1 || peak > concurrency {
			t.Error("that is over the limit")
		}
	})
}

func TestACallbackReachesARunThatAnotherProcessDrives(t *testing.T) {
	t.Parallel()
	urls := make(chan string, 1)
	vendor := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		urls <- strings.Trim(string(body), "\"\n")
	}))
	defer vendor.Close()
	s := newSite(t)
	s.write("value.yaml", fmt.Sprintf(`name: value
state: {price: {}}
nodes:
  order: {http: {url: %q}, request: 'callback("valuation")', response: None}
  wait: {signal: valuation}
edges: [{from: START, to: order}, {from: order, to: wait}]
`, vendor.URL))
	s.engine("run", "value.yaml", "--thread", "alone").exits(1, "engine serve --http")
	s.engine("serve", "--public-url", "flows.example.com").exits(2, "--public-url", "https://")

	s.start("engine", "serve", "--http", "0").firstLine()
	run := s.start("engine", "run", "value.yaml", "--thread", "t")
	response, err := http.Post(<-urls, "application/x-www-form-urlencoded", strings.NewReader("price=7"))
	noError(t, err)
	response.Body.Close()
	if response.StatusCode != http.StatusAccepted {
		t.Fatal(response.Status)
	}
	wantJSON(t, run.wait().result().Values, `{"price": "7"}`)
}
