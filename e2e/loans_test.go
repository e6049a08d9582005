//go:build unix

package e2e

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/examples/loan/vendors"
)

// The long form is
//
//	go test ./e2e -run TestLoans -v -timeout 19m -loans.count 200
var loanCount = flag.Int("loans.count", len(loanPlans), "the loans to run; 200 is the full size")

const (
	loansPerKill  = 10 // how many apply between two kills, at full size
	loansInFlight = 30
)

// TestLoans takes loans through examples/loan while fold services and the leader
// are killed, and then checks the books that the vendors have kept.
func TestLoans(t *testing.T) {
	onOneAndThree(t, func(t *testing.T, d *deployment) {
		var customers sync.WaitGroup
		defer customers.Wait()
		ctx, cancel := context.WithTimeout(t.Context(), *faultLimit)
		defer cancel()

		phase, random := stopwatch(t), seeded(len(d.nodes))
		l := newLender(d)
		phase("starting")
		var kills tally
		var inFlight atomic.Int64
		for wave := range slices.Chunk(l.loans, max(1, min(loansPerKill, len(l.loans)/3))) {
			d.poll("earlier loans to end", func() bool { return int(inFlight.Load())+len(wave) <= loansInFlight })
			// The kill comes after a random number of calls, so that it meets loans at every stage.
			goal := l.calls.Load() + int64(len(wave)+random.IntN(4*len(wave)))
			for _, loan := range wave {
				inFlight.Add(1)
				customers.Go(func() { loan.live(ctx); inFlight.Add(-1) })
			}
			d.poll("the vendors to be called", func() bool { return l.calls.Load() >= goal || inFlight.Load() == 0 })
			_, turn := kills.size()
			kills.add(l.kill(turn))
		}
		phase("the kills")
		defer time.AfterFunc(patience, cancel).Stop()
		customers.Wait()
		phase("finishing")

		l.abortForks()
		l.checkBooks()
		l.api.check()
		d.replay("verify").ok()
		phase("checking")
		t.Logf("kills: %v; %d calls to vendors; calls to the API: %v", &kills, l.calls.Load(), l.api)
	})
}

// lender is the example's process and vendors around a deployment with two fold services.
type lender struct {
	*deployment
	api       *retryingClient
	vendors   *vendors.Vendors
	keys      *keyLedger
	loans     []*loan
	calls     atomic.Int64 // to the vendors
	publicURL string
	addresses [2]string // of the services' HTTP
	services  [2]*process
}

func newLender(d *deployment) *lender {
	l := &lender{deployment: d, vendors: vendors.New(), addresses: [2]string{meshAddress(), meshAddress()}}
	l.keys = &keyLedger{t: d.t, keys: map[string]string{}}
	servers := strings.Split(strings.ReplaceAll(d.url, "nats://", ""), ",")
	l.api = newRetryingClient(&faultCluster{deployment: d, addresses: servers})
	d.retry(func(ctx context.Context) error {
		config := jetstream.StreamConfig{Name: "LOANS", Subjects: []string{"loans.>"}, Replicas: len(d.nodes)}
		_, err := d.js.CreateOrUpdateStream(ctx, config)
		return err
	})
	l.startVendors()
	l.publicURL = l.startBalancer()
	for _, name := range []string{"ann", "bob", "cat"} {
		d.engine("user", "add", name, "--group", "credit").ok()
	}

	// The example's graph, with its waits made short. Only the loans that should expire have a near deadline.
	text, err := os.ReadFile(repoPath("examples/loan/loan.yaml"))
	d.check(err)
	const deadline = `time.parse_time(task.time) + (2 * time.second if "expires" in state["id"] else time.hour)`
	d.write("loan.yaml", strings.NewReplacer(
		"sleep: 3d", "sleep: {until: '"+deadline+"'}",
		"sleep: 1d", "sleep: 700ms",
	).Replace(string(text)))
	for i := range l.services {
		l.startService(i)
	}
	return l
}

func (l *lender) startVendors() {
	byID := map[string]*loan{}
	for n := range *loanCount {
		plan := loanPlans[n%len(loanPlans)]
		id := fmt.Sprint(n, "-", plan.name)
		byID[id] = &loan{lender: l, loanPlan: plan, id: id, thread: "loan-" + id}
		l.loans = append(l.loans, byID[id])
	}
	l.vendors.Trouble = func(ctx context.Context, call vendors.Call) int {
		if call.Path != vendors.Callback {
			l.calls.Add(1)
		}
		return byID[call.Loan].trouble(ctx, call)
	}
	server := httptest.NewServer(l.vendors)
	l.t.Cleanup(l.vendors.Close)
	l.t.Cleanup(server.Close)
	l.site = l.withEnv("VENDOR_URL="+server.URL, "FOLDGRAPH_CALLBACK_KEY=a key that both services have")
}

// startBalancer returns a URL that leads to either service, dead or alive.
func (l *lender) startBalancer() string {
	balancer := httptest.NewServer(&httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			r.Out.URL.Scheme, r.Out.URL.Host = "http", l.addresses[rand.IntN(len(l.addresses))]
		},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) },
	})
	l.t.Cleanup(balancer.Close)
	return balancer.URL
}

func (l *lender) startService(i int) {
	l.services[i] = l.serve("loan.yaml", "--ack-wait", "3s", "--http", l.addresses[i], "--public-url", l.publicURL)
}

// kill kills one service, the leader and the other service in turn, and starts each again.
func (l *lender) kill(turn int) (what string) {
	if turn%3 != 1 {
		i := turn % 3 / 2
		l.services[i].kill()
		l.startService(i)
		return "service"
	}
	l.killLeader()
	for name, node := range l.nodes {
		if !node.running() {
			l.startNode(name)
		}
	}
	l.poll("every replica to be current", func() bool {
		group := l.stream("FG_EVENTS").Cluster
		behind := func(peer *jetstream.PeerInfo) bool { return !peer.Current }
		return group == nil || !slices.ContainsFunc(group.Replicas, behind)
	})
	return "leader"
}

// abortForks runs forks of a booked loan from just after its payment, and from just before. The register
// refuses to book it again, so each is aborted, and must not take the real payment with it.
func (l *lender) abortForks() {
	booked := l.loans[0].thread
	for back, fork := range []string{"after", "before"} {
		l.replay("fork", booked, "--step", fmt.Sprint(l.result(booked).Step-1-back), "--to", fork).ok()
		result := l.engine("resume", fork, "--override", "--reason", "a test").is(events.Failed)
		if result.Error.Code != events.Aborted {
			l.t.Errorf("the fork %q failed with %v", fork, result.Error)
		}
	}
}

func (l *lender) checkBooks() {
	var books tally
	late := 0
	for _, loan := range l.loans {
		account, result := l.vendors.Account(loan.id), l.result(loan.thread)
		outcome, _ := result.Values["outcome"].(string)
		entries := strings.Join(account.Entries, " ")
		got := fmt.Sprintf("%s/%s/%s", result.Status, outcome, entries)
		if !slices.Contains(loan.ends, got) {
			l.t.Errorf("%s: got %s, want %v\n%s", loan.id, got, loan.ends, l.replay("history", loan.thread).stdout)
		}
		books.add("[" + entries + "]")
		late += account.Late
	}
	l.t.Logf("the vendors' books: %v; %d calls came after their undo", &books, late)
}
