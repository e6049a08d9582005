//go:build unix

package e2e

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/foldgraph/foldgraph/events"
)

// victim is a process that the nemesis may harm.
type victim struct {
	*process
	name   string
	launch func() *process
	cables []*cable // a server's to its peers, or another's to the servers
	spared bool     // it is never killed, so that a leak shows
}

// faultCluster is three servers, three fold services and two workers.
type faultCluster struct {
	*deployment
	addresses                  []string // where the servers take clients
	servers, services, workers []*victim

	mutex     sync.Mutex
	cutOffs   [][2]time.Time // when a server was alive but apart from its peers
	processes []*process     // all that were started
}

func newFaultCluster(s *site, graphs ...string) *faultCluster {
	c := &faultCluster{deployment: &deployment{site: s, nodes: map[string]*process{}}}
	s.t.Cleanup(c.showLogs)
	c.startServers()
	c.url = "nats://" + strings.Join(c.addresses, ",nats://")
	c.site = s.withEnv("NATS_URL=" + c.url)
	c.connect()
	serve := []string{"serve", "--http", "0", "--ack-wait", "3s"}
	for i, text := range graphs {
		serve = append(serve, c.write(fmt.Sprint("graph", i, ".yaml"), text))
	}
	for i := range 3 {
		c.services = append(c.services, c.client(fmt.Sprint("service ", i), func(s *site) *process { return s.start("engine", serve...) }))
	}
	c.services[0].spared = true
	for i := range 2 {
		c.workers = append(c.workers, c.client(fmt.Sprint("worker ", i), func(s *site) *process {
			return s.shellWorker(jobWorker, "--concurrency", "8")
		}))
	}
	return c
}

// startServers joins each pair by cables. The servers advertise no other way to each other.
func (c *faultCluster) startServers() {
	self, err := os.Executable()
	c.check(err)
	var routes []string
	for i := range 3 {
		c.addresses, routes = append(c.addresses, meshAddress()), append(routes, meshAddress())
		c.servers = append(c.servers, &victim{name: fmt.Sprint("n", i)})
	}
	nowhere := newCable(c.t, routes[0])
	nowhere.cut()
	for i, v := range c.servers {
		urls := []string{"nats://" + routes[i]} // the number of routes gives the cluster's size
		for j, peer := range c.servers {
			if j != i {
				route := newCable(c.t, routes[j])
				urls, v.cables, peer.cables = append(urls, route.url), append(v.cables, route), append(peer.cables, route)
			}
		}
		config := c.write(v.name+".conf", fmt.Sprintf(`server_name: %s
listen: %q
jetstream {store_dir: %[1]q, sync_interval: always}
cluster {name: test, listen: %[3]q, advertise: %q, no_advertise: true, pool_size: -1, routes: %s}
`, v.name, c.addresses[i], routes[i], strings.TrimPrefix(nowhere.url, "nats://"), encode(c.t, urls)))
		host := c.withEnv(natsConfigVariable + "=" + config)
		v.launch = func() *process { return host.start(self) }
		c.check(c.revive(v))
		c.nodes[v.name] = v.process
	}
}

// client starts a process that reaches the servers only by its own cables.
func (c *faultCluster) client(name string, start func(*site) *process) *victim {
	v := &victim{name: name}
	var urls []string
	for _, address := range c.addresses {
		link := newCable(c.t, address)
		v.cables, urls = append(v.cables, link), append(urls, link.url)
	}
	v.launch = func() *process { return start(c.withEnv("NATS_URL=" + strings.Join(urls, ","))) }
	c.check(c.revive(v))
	return v
}

// revive starts a victim, and waits until it is ready. It may give up on servers
// that are down, and is then started again, as by a supervisor.
func (c *faultCluster) revive(v *victim) error {
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		if v.process == nil || !v.running() {
			v.process = v.launch()
			c.mutex.Lock()
			c.processes = append(c.processes, v.process)
			c.mutex.Unlock()
		}
		if strings.Contains(v.stdout.String(), "\n") || strings.Contains(v.stderr.String(), "serving the queue") {
			return nil
		}
	}
	return fmt.Errorf("%s did not start: %s", v.name, &v.stderr)
}

func (c *faultCluster) showLogs() {
	for _, p := range c.processes {
		if text := p.stderr.String(); c.t.Failed() && text != "" {
			c.t.Logf("%.12s, %v:\n%s", p.line, p.cmd.ProcessState, text[max(0, len(text)-2000):])
		}
	}
}

// logLeader is the server that leads the log, or nil unless every replica is current.
func (c *faultCluster) logLeader(ctx context.Context) *victim {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	stream, err := c.js.Stream(ctx, "FG_EVENTS")
	if err != nil {
		return nil
	}
	group := stream.CachedInfo().Cluster
	at := slices.IndexFunc(c.servers, func(v *victim) bool { return v.name == group.Leader })
	if at < 0 || slices.ContainsFunc(group.Replicas, func(peer *jetstream.PeerInfo) bool { return !peer.Current || peer.Offline }) {
		return nil
	}
	return c.servers[at]
}

func (c *faultCluster) noteCutOff(from, to time.Time) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.cutOffs = append(c.cutOffs, [2]time.Time{from, to})
}

// freshAsOf is the time whose writes a read must show, if it began at the given time.
// JetStream's leader answers a read without asking its peers, so one that has
// been replaced and does not know it yet shows what it had when it lost them.
func (c *faultCluster) freshAsOf(began time.Time) time.Time {
	for _, span := range c.cutOffs {
		if span[0].Before(began) && began.Before(span[1]) {
			return span[0]
		}
	}
	return began
}

// statuses lists the threads by status.
func (c *faultCluster) statuses() (map[events.Status][]string, error) {
	threads := map[events.Status][]string{}
	for head, err := range c.store.Heads(c.t.Context()) {
		if err != nil {
			return nil, err
		}
		header, err := events.ParseHeader(head.Data)
		if err != nil {
			return nil, err
		}
		if header.Queued > 0 {
			header.Status = events.Running
		}
		threads[header.Status] = append(threads[header.Status], header.Thread)
	}
	return threads, nil
}

// awaitRest waits until every thread is done. It only reads, and so wakes none.
func (c *faultCluster) awaitRest() {
	c.t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(500 * time.Millisecond) {
		threads, err := c.statuses()
		if delete(threads, events.Done); err == nil && len(threads) == 0 {
			return
		}
		if time.Now().After(deadline) {
			for status, some := range threads {
				c.t.Errorf("%d threads are still %s, such as:\n%s", len(some), status, c.replay("events", some[0]).stdout)
			}
			c.t.Fatalf("the threads did not come to rest: %v", err)
		}
	}
}
