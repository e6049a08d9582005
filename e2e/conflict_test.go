package e2e

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/foldgraph/foldgraph/events"
)

const paymentGraph = `{name: pay, state: {paid: {}}, nodes: {pay: {http: {url: %q}}}, edges: [{from: START, to: pay}]}`

func TestARestartedPaymentWaitsForItsOwnFirstRequest(t *testing.T) {
	t.Parallel()
	stops := map[string]func(s *site, kill func()){
		"crash":  func(_ *site, kill func()) { kill() },
		"cancel": func(s *site, _ func()) { s.engine("cancel", "t").ok() },
	}
	for name, stop := range stops {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var requests atomic.Int64
			vendor := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				_, _ = io.Copy(io.Discard, r.Body)
				switch requests.Add(1) {
				case 1:
					<-r.Context().Done()
				case 2:
					w.WriteHeader(http.StatusConflict) // the first is still at work
				default:
					_, _ = io.WriteString(w, `{"paid": true}`)
				}
			}))
			t.Cleanup(vendor.Close)
			s := newSite(t)
			run := s.start("engine", "run", s.write("pay.yaml", fmt.Sprintf(paymentGraph, vendor.URL)), "--thread", "t")
			eventually(t, "the first request", func() bool { return requests.Load() == 1 })
			stop(s, run.kill)
			run.wait()
			wantJSON(t, s.engine("resume", "t").is(events.Done).Values, `{"paid": true}`)
		})
	}
}

func TestAConflictOnANewKeyIsFinalAlsoInARunThatWasDetached(t *testing.T) {
	t.Parallel()
	var requests atomic.Int64
	vendor := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if requests.Add(1) == 1 {
			w.WriteHeader(http.StatusConflict)
		}
	}))
	t.Cleanup(vendor.Close)
	s := newSite(t)
	s.engine("run", s.write("pay.yaml", fmt.Sprintf(paymentGraph, vendor.URL)), "--thread", "t", "--detach").ok()
	s.engine("resume", "t").is(events.Failed)
}
