//go:build unix

package e2e

import (
	"cmp"
	"context"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http/httptest"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nkeys"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/examples/order/shop"
	"github.com/foldgraph/foldgraph/internal/natstest"
)

func documentedPermissions(t *testing.T) string {
	page, err := os.ReadFile(repoPath("docs/nats-access.md"))
	_, rest, found := strings.Cut(string(page), "```conf\n")
	if err != nil || !found {
		t.Fatalf("the page has no configuration: %v", err)
	}
	config, _, _ := strings.Cut(rest, "```")
	return config
}

// deniedTo requires that the server refuses a user's message on each subject.
func (d *deployment) deniedTo(user string, subjects ...string) {
	conn := natstest.Connect(d.t, d.url, nats.UserInfo(user, user), nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}))
	for _, subject := range subjects {
		d.check(cmp.Or(conn.Publish(subject, []byte("{}")), conn.Flush()))
		if err := conn.LastError(); !errors.Is(err, nats.ErrPermissionViolation) || !strings.Contains(err.Error(), subject) {
			d.t.Errorf("the %s may publish to %s", user, subject)
		}
	}
}

func TestTheDocumentedPermissions(t *testing.T) {
	forOneAndThree(t, testPermissions)
}

func testPermissions(t *testing.T, servers int) {
	d := startNATS(newSite(t).withEnv("SERVICE_PASSWORD=service", "WORKER_PASSWORD=worker", "AUDITOR_PASSWORD=auditor"), servers, documentedPermissions(t))
	as := func(user string) *site { return d.withEnv("NATS_USER="+user, "NATS_PASSWORD="+user) }
	worker, auditor := as("worker"), as("auditor")
	d.site = as("service")
	d.connect(nats.UserInfo("service", "service"))
	d.retry(func(ctx context.Context) error { return shop.CreateStreams(ctx, d.js, servers) })

	// The state and the update are both too large for a message.
	served := d.serve(d.write("ship.yaml", shipGraph+`triggers: [{name: tick, cron: "@every 1h"}, {name: new, stream: ORDERS}]`))
	working := worker.start("engine", "work", "shipping", "--", "sh", "-c",
		`test $(wc -c) -gt 1500000 && printf '{"update": {"n": 1, "text": "%01500000d"}}' 0`)
	d.write("input.json", `{"text": "`+strings.Repeat("x", 1_500_000)+`"}`)
	d.engine("run", "ship", "--thread", "t", "--input", "@input.json", "--detach").ok()
	wantJSON(t, d.awaitDone("t").Values["n"], "1")
	d.call("memory.put", `{"namespace": "a", "key": "k", "value": 1}`)
	d.poll("the notice", func() bool { return d.stream("FG_RUNS").State.Msgs > 0 })

	for _, read := range [][]string{{"verify"}, {"threads"}, {"history", "t"}, {"events", "t"}, {"export", "t"}, {"blame", "t", "n"}} {
		auditor.replay(read...).ok()
	}
	auditor.engine("rejected").ok()
	auditor.engine("memory", "get", "a", "k").ok()
	write := d.store.WriteSubject(events.KeyOf("t"))
	changes := []string{
		strings.Replace(write, "write", "barrier", 1), "fg.api.cancel", "fg.deployment.ship", "fg.task.shipping.a.b", "fg.trigger.ship.new",
		"$JS.API.STREAM.PURGE.FG_EVENTS", "$JS.API.STREAM.DELETE.FG_EVENTS", "$JS.API.STREAM.UPDATE.FG_EVENTS",
		"$JS.API.STREAM.MSG.DELETE.FG_EVENTS", "$JS.API.CONSUMER.DELETE.FG_TASKS.shipping",
	}
	d.deniedTo("worker", append(changes, "$JS.API.STREAM.MSG.GET.FG_EVENTS", "$JS.API.CONSUMER.MSG.NEXT.FG_TASKS.other")...)
	d.deniedTo("auditor", append(changes, write, "$O.FG_BLOBS.M.a", "$JS.API.CONSUMER.MSG.NEXT.FG_TASKS.shipping")...)

	d.engine("delete", "t", "--erase").ok()
	for _, p := range []*process{working, served} {
		p.signal(syscall.SIGTERM)
		if log := p.wait().ok().stderr; strings.Contains(strings.ToLower(log), "permission") {
			t.Errorf("%s lacks a permission:\n%s", p.line, log)
		}
	}
}

func TestEveryWayToConnect(t *testing.T) {
	t.Parallel()
	for name, prepare := range map[string]func(*site) (config string, flags []string){
		"password": func(*site) (string, []string) {
			return `authorization {user: ann, password: "p@ss w0rd"}`, []string{"--user", "ann", "--password", "p@ss w0rd"}
		},
		"nkey": func(s *site) (string, []string) {
			user := newIdentity(s.t, nkeys.CreateUser)
			return fmt.Sprintf("authorization {users: [{nkey: %s}]}", user.public), []string{"--nkey", s.write("user.nk", string(user.seed)+"\n")}
		},
		"creds": operatorMode,
		"tls":   withTLS,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t)
			config, flags := prepare(s)
			d := startNATS(s, 1, config)
			d.engine("serve").exits(1, "connect to NATS")
			served := d.serve(append(flags, d.write("ship.yaml", shipGraph))...)
			wantJSON(t, map[string]string{"nats": d.url, "http": "", "token": ""}, served.firstLine())
			d.shellWorker(addOneScript, flags...)
			wantJSON(t, d.engine(append([]string{"run", "ship"}, flags...)...).is(events.Done).Values, `{"n": 1}`)
		})
	}
}

type identity struct {
	nkeys.KeyPair
	public string
	seed   []byte
}

func newIdentity(t *testing.T, create func() (nkeys.KeyPair, error)) identity {
	pair, err := create()
	if err != nil {
		t.Fatal(err)
	}
	public, _ := pair.PublicKey() // a new pair has both
	seed, _ := pair.Seed()
	return identity{pair, public, seed}
}

func operatorMode(s *site) (string, []string) {
	operator, user := newIdentity(s.t, nkeys.CreateOperator), newIdentity(s.t, nkeys.CreateUser)
	system, account := newIdentity(s.t, nkeys.CreateAccount), newIdentity(s.t, nkeys.CreateAccount)
	sign := func(claims jwt.Claims, by identity) string {
		token, err := claims.Encode(by.KeyPair)
		if err != nil {
			s.t.Fatal(err)
		}
		return token
	}
	withJetStream := jwt.NewAccountClaims(account.public)
	withJetStream.Limits.JetStreamLimits = jwt.JetStreamLimits{DiskStorage: -1, Streams: -1, Consumer: -1}
	creds, err := jwt.FormatUserConfig(sign(jwt.NewUserClaims(user.public), account), user.seed)
	if err != nil {
		s.t.Fatal(err)
	}
	return fmt.Sprintf("operator: %s\nsystem_account: %s\nresolver: MEMORY\nresolver_preload: {%s: %s, %s: %s}",
			sign(jwt.NewOperatorClaims(operator.public), operator), system.public,
			system.public, sign(jwt.NewAccountClaims(system.public), operator), account.public, sign(withJetStream, operator)),
		[]string{"--creds", s.write("user.creds", string(creds))}
}

// withTLS borrows the standard library's self-signed certificate for loopback.
func withTLS(s *site) (string, []string) {
	lender := httptest.NewTLSServer(nil)
	lender.Close()
	pair := lender.TLS.Certificates[0]
	private, err := x509.MarshalPKCS8PrivateKey(pair.PrivateKey)
	if err != nil {
		s.t.Fatal(err)
	}
	cert := s.write("cert.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: pair.Certificate[0]})))
	key := s.write("key.pem", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private})))
	return fmt.Sprintf("tls {cert_file: %q, key_file: %q, timeout: 30}", cert, key), []string{"--tls-ca", cert}
}
