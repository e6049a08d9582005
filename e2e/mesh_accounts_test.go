//go:build unix

package e2e

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/natstest"
	"github.com/foldgraph/foldgraph/streams"
)

// limitedAccount has the limits of a small hosted one. Its user may not use the usual inboxes.
const limitedAccount = `accounts { APP {
	jetstream {max_file: 64MB, max_mem: 0, max_streams: 11, max_consumers: 20, disk_max_stream_bytes: 24MB, max_bytes_required: %t}
	limits {max_payload: 64KB, max_subscriptions: 100}
	users: [{user: app, password: secret, permissions: {subscribe: {deny: "_INBOX.>"}}}]
}}
`

const accountGraph = `name: order
state: {text: {type: string}, label: {type: string}}
nodes:
  check: {script: 'emit("checking")'}
  ship: {queue: shipping}
edges: [{from: START, to: check}, {from: check, to: ship}]
triggers:
  - {name: new, stream: ORDERS, thread: 'message["id"]', input: '{}'}
`

// withContext saves a context of the nats CLI, and returns the site that names it and no URL.
func (s *site) withContext(name string, settings map[string]any) *site {
	s.write("config/nats/context/"+name+".json", encode(s.t, settings))
	return s.withEnv("XDG_CONFIG_HOME="+filepath.Join(s.dir, "config"), "NATS_CONTEXT="+name, "NATS_URL=")
}

func (d *deployment) open(cfg streams.Config) {
	d.store = natstest.Open(d.t, cfg)
	d.conn, d.js = d.store.Conn(), d.store.JetStream()
}

func TestALimitedAccount(t *testing.T) {
	t.Parallel()
	for name, limit := range map[string][]string{"with no size limit": nil, "that requires a size limit": {"--max-store", "56MB"}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t)
			tls, flags := withTLS(s)
			d := startNATS(s, 1, fmt.Sprintf(limitedAccount, limit != nil)+strings.Replace(tls, "{", "{handshake_first: true, ", 1))
			login := []string{"--user", "app", "--password", "secret", "--tlsca", flags[1], "--tlsfirst"}
			d.engine(append([]string{"serve"}, login...)...).exits(1, "inbox prefix")
			if limit != nil {
				login = append(login, "--inbox-prefix", "_APP")
				d.engine(append([]string{"serve"}, login...)...).exits(1, "create the store with a size limit")
				d.engine(append([]string{"serve", "--max-store", "70MB"}, login...)...).exits(1, "a lower limit")
			}
			d.site = d.withContext("hosted", map[string]any{
				"url": d.url, "user": "app", "password": "secret", "ca": flags[1], "tls_first": true, "inbox_prefix": "_APP",
			})
			d.engine(append([]string{"deploy", d.write("ship.yaml", shipGraph)}, limit...)...).ok()
			d.open(streams.Config{Context: filepath.Join(d.dir, "config/nats/context/hosted.json")})
			d.useEverything(limit...)
		})
	}
}

func TestAStoreInTheDomainOfAHub(t *testing.T) {
	t.Parallel()
	link := meshAddress()
	startNATS(newSite(t), 1, fmt.Sprintf("max_payload: 64KB\njetstream {store_dir: hub, domain: hub}\nleafnodes {listen: %q}", link))
	d := startNATS(newSite(t), 1, fmt.Sprintf(
		"server_name: leaf\nmax_payload: 64KB\njetstream {store_dir: leaf, domain: leaf}\nleafnodes {remotes: [{url: %q}]}", "nats://"+link))
	ship := d.write("ship.yaml", shipGraph)
	d.poll("the leaf node's link", func() bool { return d.engine("deploy", ship, "--js-domain", "hub").code == 0 })
	d.open(streams.Config{URL: d.url, Domain: "hub"})
	d.site = d.withContext("edge", map[string]any{"url": d.url, "jetstream_domain": "hub"})
	d.useEverything()

	local, err := jetstream.New(d.conn)
	d.check(err)
	account, err := local.AccountInfo(t.Context())
	d.check(err)
	wantJSON(t, []any{account.Domain, account.Streams}, `["leaf", 0]`)
}

// useEverything has more runs in flight than a small account has subscriptions, and values past its max_payload.
func (d *deployment) useEverything(serveFlags ...string) {
	const runs, size = 120, 300_000
	t := d.t
	d.retry(func(ctx context.Context) error {
		_, err := d.js.CreateStream(ctx, jetstream.StreamConfig{Name: "ORDERS", Subjects: []string{"orders"}, MaxBytes: 1 << 20})
		return err
	})
	served := d.serve(append(serveFlags, d.write("order.yaml", accountGraph))...)

	replies := make(chan *nats.Msg, runs)
	inbox, err := d.conn.ChanSubscribe(d.conn.NewInbox(), replies)
	d.check(err)
	for i := range runs {
		d.check(d.conn.PublishRequest("fg.api.run", inbox.Subject, fmt.Appendf(nil, `{"graph": "order", "thread": "t%d", "wait": true}`, i)))
	}
	d.poll("every run to wait for a worker", func() bool {
		tasks, err := d.js.Stream(t.Context(), "FG_TASKS")
		return err == nil && tasks.CachedInfo().State.Msgs == runs
	})
	if most := d.mostSubscriptions(); most > documentedSubscriptions {
		t.Errorf("the service has %d subscriptions", most)
	}
	working := d.start("engine", "work", "shipping", "--", "sh", "-c",
		fmt.Sprintf(`if test $(wc -c) -gt %[1]d; then printf '{"update": {"label": "%%0%[1]dd"}}' 0; else echo '{"update": {}}'; fi`, size))
	d.poll("the replies", func() bool { return len(replies) == runs })
	for range runs {
		if reply := <-replies; !strings.Contains(string(reply.Data), `"status":"done"`) {
			t.Fatalf("a run gave %s", reply.Data)
		}
	}

	d.check(d.conn.Publish("orders", []byte(`{"id": "triggered"}`)))
	d.awaitDone("triggered")

	large := d.write("large.json", `{"text": "`+strings.Repeat("x", size)+`"}`)
	streamed := d.engine("run", "order", "--thread", "large", "--input", "@"+large, "--stream").ok()
	if !strings.Contains(streamed.stdout+streamed.stderr, "checking") {
		t.Errorf("the chunk is missing: %.2000s", streamed)
	}
	state := d.state("large")
	wantJSON(t, []any{state.Status, len(state.Values["text"].(string)), len(state.Values["label"].(string))},
		fmt.Sprintf(`[%q, %d, %[2]d]`, events.Done, size))

	d.engine("memory", "put", "notes", "large", "@"+large).ok()
	d.call("memory.put", `{"namespace": "notes", "key": "small", "value": "a parcel"}`)
	if found := d.engine("memory", "search", "notes").ok().stdout; len(found) < size || !strings.Contains(found, "a parcel") {
		t.Errorf("the search found %.200s", found)
	}
	d.poll("the notices", func() bool { return d.stream("FG_RUNS").State.Msgs >= runs+2 })
	d.engine("rejected").ok()
	d.replay("fork", "large", "--step", "2", "--to", "copy").ok()
	d.replay("verify").ok()
	d.engine("delete", "large", "--erase").ok()

	for _, p := range []*process{working, served} {
		p.signal(syscall.SIGTERM)
		if log := p.wait().ok().stderr; strings.Contains(log, "nats: ") {
			t.Errorf("%s met an error:\n%.3000s", p.line, log)
		}
	}
	d.wantNoStore()
}

// documentedSubscriptions is what docs/production.md counts for a fold service with one partition and one trigger.
const documentedSubscriptions = 40 + 2 + 1

// mostSubscriptions returns how many the busiest connection of the account has.
func (d *deployment) mostSubscriptions() (most int) {
	var reply struct {
		Data struct {
			Connections []struct {
				Subscriptions int `json:"subscriptions"`
			} `json:"connections"`
		} `json:"data"`
	}
	d.check(events.Unmarshal(natstest.Request(d.t, d.conn, "$SYS.REQ.ACCOUNT.PING.CONNZ", nil).Data, &reply))
	for _, conn := range reply.Data.Connections {
		most = max(most, conn.Subscriptions)
	}
	return most
}

func TestAServiceAndAWorkerWaitOutRefusedCredentials(t *testing.T) {
	t.Parallel()
	d := startNATS(newSite(t).withEnv("PASSWORD=secret"), 1, "authorization {user: app, password: $PASSWORD}")
	d.site = d.withEnv("NATS_USER=app", "NATS_PASSWORD=secret")
	restartWith := func(password string) {
		d.nodes["n0"].kill()
		d.site = d.withEnv("PASSWORD=" + password)
		d.startNode("n0")
	}
	waiting := []*process{d.serve(d.write("ship.yaml", shipGraph)), d.shellWorker(addOneScript)}
	d.engine("run", "ship").is(events.Done)

	// By default a client gives up at its second refusal. This one tries more seldom than ours.
	plain := natstest.Connect(t, d.url, nats.UserInfo("app", "secret"), nats.ReconnectWait(time.Second),
		nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}))
	restartWith("another")
	eventually(t, "a plain client to give up", plain.IsClosed)
	for _, p := range waiting {
		eventually(t, "the reason", func() bool { return strings.Contains(p.stderr.String(), "refuses the credentials") })
	}

	restartWith("secret")
	d.engine("run", "ship", "--thread", "later", "--detach").ok()
	d.poll("the run", func() bool { return d.state("later").Status == events.Done })
}

func TestAContextNamesTheStore(t *testing.T) {
	t.Parallel()
	url := natstest.NewServer(t, natstest.User("carol", nil)).URL()
	local := newSite(t)
	graph := local.write("echo.yaml", echoGraph)
	s := local.withContext("empty", map[string]any{}).withContext("team", map[string]any{"url": url, "user": "carol", "password": "wrong"})

	s.engine("run", graph).exits(1, `the context "team"`, "Authorization")
	s = s.withEnv("NATS_USER=carol", "NATS_PASSWORD=carol")
	s.engine("run", graph, "--thread", "t").is(events.Done)
	s.replay("state", "t", "--json", "--nats-context", "config/nats/context/team.json").is(events.Done)
	s.replay("state", "t", "--json", "--nats-context", "empty", "--server", url).is(events.Done)
	s.engine("run", graph, "--nats-context", "empty").exits(1, "no URL")
	s.withEnv("NATS_CONTEXT=typo").engine("run", graph).exits(1, `unknown context "typo"`)
	s.engine("run", graph, "--nats-context", "team", "--data", "here").exits(2, "two stores")
	s.engine("run", graph, "--js-domain", "far").exits(1, `no JetStream in the domain "far"`)
	s.engine("run", graph, "--replicas", "3").exits(2, "nats stream edit")
	s.engine("run", graph, "--sync", "always").exits(2, "sync_interval")
	local.engine("run", graph, "--js-domain", "hub").exits(2, "for an existing server")
	s.wantNoStore()
	s.engine("run", graph, "--thread", "t", "--data", "here").is(events.Done)
}
