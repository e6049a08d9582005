//go:build unix

package e2e

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/examples/order/shop"
)

const orderCount = 200

// orderNumber gives most orders nothing special, and says whether it should ship.
func orderNumber(n int) (order shop.Order, ships bool) {
	order = shop.Order{ID: fmt.Sprint(n), SKU: "lamp", Cents: 2500}
	switch {
	case n%20 == 3:
		order.Cents += shop.Declined
	case n%50 == 7:
		order.Cents += shop.Bounced
	case n%50 == 9:
		order.SKU = "sold-out"
	case n == 11: // nobody approves it
		order.Cents = 200_000
	default:
		ships = true
	}
	return order, ships
}

// keyLedger notes the idempotency key of each attempt at an effect.
type keyLedger struct {
	t     *testing.T
	mutex sync.Mutex
	keys  map[string]string
}

func (l *keyLedger) note(effect, key string) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if before, seen := l.keys[effect]; key == "" || seen && before != key {
		l.t.Errorf("%s had the key %q, and then %q", effect, before, key)
	}
	l.keys[effect] = key
}

// saga is the example's shop around a deployment.
type saga struct {
	*deployment
	ledger    *keyLedger
	inventory *shop.Inventory
	payments  *shop.Payments
	outage    atomic.Bool
}

func newSaga(d *deployment) *saga {
	s := &saga{deployment: d, ledger: &keyLedger{t: d.t, keys: map[string]string{}}, payments: shop.NewPayments(d.js, "pay-token")}
	d.retry(func(ctx context.Context) error { return shop.CreateStreams(ctx, d.js, len(d.nodes)) })
	var err error
	s.inventory, err = shop.ServeInventory(d.conn, map[string]int{"lamp": orderCount})
	d.check(err)
	_, err = d.conn.Subscribe("inventory.*", func(msg *nats.Msg) { s.ledger.note(msg.Subject+string(msg.Data), msg.Header.Get("Idempotency-Key")) })
	d.check(err)
	provider := httptest.NewServer(http.HandlerFunc(s.pay))
	d.t.Cleanup(provider.Close)
	d.site = d.withEnv("PAY_URL="+provider.URL, "PAY_TOKEN=pay-token")

	// The example's graph, with its waits made short.
	text, err := os.ReadFile(repoPath("examples/order/order.yaml"))
	d.check(err)
	d.write("order.yaml", strings.NewReplacer(
		`expires="24h"`, `expires="2s"`,
		"attempts: 8, backoff: 1s", "attempts: 6, backoff: 20ms",
		"    service: ", "    timeout: 10s\n    service: ", // a request that the killed server loses waits this long
	).Replace(string(text)))
	return s
}

func (s *saga) pay(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body) // a caller that is killed sends less
	r.Body = io.NopCloser(bytes.NewReader(body))
	if r.URL.Path != "/payments" {
		s.ledger.note(r.URL.Path, r.Header.Get("Idempotency-Key"))
	} else if len(body) > 0 {
		s.ledger.note(string(body), r.Header.Get("Idempotency-Key"))
	}
	if s.outage.Load() {
		http.Error(w, "down", http.StatusServiceUnavailable)
		return
	}
	s.payments.ServeHTTP(w, r)
}

func (s *saga) place(from, to int) {
	for n := from; n < to; n++ {
		order, _ := orderNumber(n)
		s.retry(func(ctx context.Context) error { return shop.Place(ctx, s.js, order) })
	}
}

func (s *saga) awaitStatuses(what string, done func(count map[events.Status]int) bool) {
	s.t.Helper()
	s.poll(what, func() bool {
		count := map[events.Status]int{}
		for head, err := range s.store.Heads(s.t.Context()) {
			if header, unreadable := events.ParseHeader(head.Data); err == nil && unreadable == nil {
				count[header.Status]++
			}
		}
		return done(count)
	})
}

func TestOrdersSurviveKillsAndAnOutage(t *testing.T) {
	onOneAndThree(t, func(_ *testing.T, d *deployment) {
		s := newSaga(d)
		const ship = `echo '{"update": {"tracking": "T"}}'`
		doomed := d.serve("order.yaml", "--ack-wait", "2s")
		d.serve("order.yaml", "--ack-wait", "2s")
		stuck := d.shellWorker("while kill -0 $PPID; do sleep 1; done", "--concurrency", "3")

		s.place(0, 50)
		s.place(0, 1) // a duplicate
		d.poll("the worker to hold tasks", func() bool { return len(d.deliveries()) == 3 })
		stuck.kill()
		d.shellWorker(ship, "--concurrency", "4")
		s.place(50, 100)
		s.awaitStatuses("orders in flight", func(count map[events.Status]int) bool {
			return count[events.Running]+count[events.Done]+count[events.Failed] > 60
		})
		doomed.kill()
		d.serve("order.yaml")
		s.place(100, 170)
		d.killLeader()
		s.place(170, 180)
		s.awaitStatuses("the orders so far to stop", func(count map[events.Status]int) bool { return count[events.Done]+count[events.Failed] == 180 })

		s.outage.Store(true)
		s.place(180, orderCount)
		s.awaitStatuses("the outage to fail runs", func(count map[events.Status]int) bool {
			return count[events.Failed] >= 20 && count[events.Done]+count[events.Failed] == orderCount
		})
		s.outage.Store(false)
		d.engine("resume", "--status", "failed") // it fails, since one of those cards is declined
		s.awaitStatuses("every order to stop", func(count map[events.Status]int) bool {
			return count[events.Done]+count[events.Failed] == orderCount
		})
		s.checkBooks()
		d.replay("verify").ok()
	})
}

func (s *saga) checkBooks() {
	shipped := 0
	for n := range orderCount {
		order, ships := orderNumber(n)
		result, taken := s.result("order-"+order.ID), 0
		if ships {
			shipped, taken = shipped+1, order.Cents
		}
		if (result.Status == events.Done) != ships || result.Undone == ships {
			s.t.Errorf("%+v should ship: %v; it is %s, with the error %v", order, ships, result.Status, result.Error)
		}
		if (result.Values["tracking"] != nil) != ships || s.payments.Taken(result.Thread) != taken {
			s.t.Errorf("%+v should ship: %v; %d cents were taken, and it ended with %v", order, ships, s.payments.Taken(result.Thread), result.Values)
		}
	}
	if reason := s.result("order-11").Values["reason"]; reason != "not approved" {
		s.t.Errorf("the expired approval ended with the reason %v", reason)
	}
	if left := s.inventory.Stock("lamp"); left != orderCount-shipped {
		s.t.Errorf("%d lamps were shipped, and %d of %d are left", shipped, left, orderCount)
	}
	for _, task := range s.deliveries() {
		s.ledger.note("shipping "+task.Thread, task.Key)
	}
	if len(s.deliveries()) < shipped+3 {
		s.t.Errorf("the killed worker's tasks did not come again: %d deliveries for %d orders", len(s.deliveries()), shipped)
	}
}
