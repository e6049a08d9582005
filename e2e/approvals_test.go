package e2e

import (
	"crypto/ed25519"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"

	"github.com/foldgraph/foldgraph"
	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/leaf/sshsign"
	"github.com/foldgraph/foldgraph/internal/natstest"
)

// nestedApproval asks two subgraphs deep, beside a plain question that makes them run again in between.
const nestedApproval = `
name: loan
state: {amount: {}, submitter: {}, reply: {}}
nodes:
  outer:
    graph:
      state: {amount: {}, submitter: {}, reply: {}}
      nodes:
        inner:
          graph:
            state: {amount: {}, submitter: {}, reply: {}}
            nodes:
              approve:
                approval:
                  show: '{"amount": state["amount"]}'
                  group: credit
                  not: '[state["submitter"], task.user]'
                  need: 2
                  form: {type: object, properties: {limit: {type: number}}}
                response: |
                  return {"reply": [reply["approved"], reply["by"], [[a["data"], a["reason"]] for a in reply["answers"]]]}
              note: {script: 'interrupt("note?"); return None'}
            edges: [{from: START, to: [approve, note]}]
      edges: [{from: START, to: inner}]
edges: [{from: START, to: outer}]`

func (s *site) answer(thread, id, value, actor string, more ...string) *exited {
	s.t.Helper()
	return s.engine(append([]string{"resume", thread, "--interrupt", id, "--value", value, "--actor", actor}, more...)...)
}

// prints requires that standard output holds each of the texts.
func (e *exited) prints(texts ...string) {
	e.t.Helper()
	for _, text := range texts {
		if !strings.Contains(e.stdout, text) {
			e.t.Fatalf("want %q on standard output: %s", text, e)
		}
	}
}

func TestAnApprovalInASubgraph(t *testing.T) {
	t.Parallel()
	cluster := natstest.NewCluster(t)
	s := newSite(t).withEnv("NATS_URL=" + cluster.URL())
	for _, name := range []string{"ann", "bob", "cat", "dan"} {
		s.engine("user", "add", name, "--group", "credit", "--replicas", "3").ok()
	}
	s.engine("user", "remove", "dan").ok()
	s.engine("user", "add", "dan").exits(1, "used again")
	if listed := decode[[]any](s.engine("user", "list").ok()); len(listed) != 3 {
		t.Errorf("the users are %v", listed)
	}

	file := s.write("loan.yaml", nestedApproval)
	asks := s.engine("run", file, "--thread", "t", "--input", `{"amount": 5, "submitter": "ann"}`).is(events.Interrupted).Interrupts
	id := asks[0].ID
	wantJSON(t, asks[0].Value, `{"amount": 5}`)
	s.answer("t", id, "true", "ann").exits(1, "excluded")
	s.answer("t", id, "true", "dan").exits(1, "not in the group")
	s.answer("t", id, `{"approved": true, "data": {"limit": "x"}}`, "bob").exits(1, "data.limit")
	s.answer("t", id, `{"approved": true, "data": {"limit": 2}}`, "bob", "--reason", "fine").is(events.Interrupted)
	open := s.answer("t", asks[1].ID, "1", "ann").is(events.Interrupted).Interrupts
	if len(open) != 1 || open[0].ID != id || len(open[0].Approval.Answers) != 1 {
		t.Fatalf("after one yes, these are open: %s", encode(t, open))
	}
	s.answer("t", id, "true", "bob").exits(1, "already")
	done := s.answer("t", id, "false", "cat").is(events.Done)
	wantJSON(t, done.Values["reply"], `[false, ["bob", "cat"], [[{"limit": 2}, "fine"], [null, ""]]]`)

	s.replay("try", file, "t").ok()
	s.replay("try", s.write("other.yaml", strings.Replace(nestedApproval, "credit", "board", 1)), "t").exits(1).prints("board")

	s.replay("rewind", "t", "--step", "0").exits(1, "--override")
	s.replay("fork", "t", "--step", "0", "--to", "f").ok()
	s.engine("resume", "f").exits(1, "--override")
	s.engine("resume", "f", "--override").exits(2, "reason")
	s.engine("resume", "f", "--override", "--reason", "a drill").is(events.Interrupted)
	s.replay("history", "t").ok().prints(`by bob [claimed; in credit] ("fine")`, "for 2 approvals from credit, not from ann")
	s.replay("history", "f").ok().prints("resumed, as an override,")
	s.replay("history", "f", "--json").ok().prints(`"overrides"`, "a drill")
	s.replay("verify").ok().prints("override: resume", "a drill")
}

func TestAnApprovalExpiresInASubgraphOnAFoldService(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.start("engine", "serve", s.write("g.yaml", `
name: g
state: {approved: {}, expired: {}}
nodes:
  sub:
    graph:
      state: {approved: {}, expired: {}}
      nodes: {approve: {approval: {expires: 200ms}}}
      edges: [{from: START, to: approve}]
edges: [{from: START, to: sub}]`)).firstLine()
	s.engine("run", "g", "--thread", "t", "--input", "{}", "--detach").ok()
	eventually(t, "the expiry", func() bool { return s.state("t").Status == events.Done })
	wantJSON(t, s.state("t").Values, `{"approved": false, "expired": true}`)
	s.replay("history", "t").ok().prints("approve has expired")
	s.replay("verify").ok()
}

// racingApproval keeps both its subgraphs running while the approval is open. Its sibling keeps their superstep open.
const racingApproval = `
name: g
state: {approved: {}, expired: {}}
nodes:
  hold: {signal: go}
  outer:
    graph:
      state: {approved: {}, expired: {}}
      nodes:
        inner:
          graph:
            state: {approved: {}, expired: {}}
            nodes: {approve: {approval: {need: 2, expires: 1h}}, withdrawn: {signal: withdrawn}}
            edges: [{from: START, to: [approve, withdrawn]}, {from: [approve, withdrawn], to: END, wait: any}]
      edges: [{from: START, to: inner}]
edges: [{from: START, to: [hold, outer]}]`

func TestAnApprovalInASubgraphThatGoesOn(t *testing.T) {
	t.Parallel()
	s := newSite(t).withEnv("NATS_URL=" + natstest.NewServer(t).URL())
	open := func(thread string, count int) (asks []events.Interrupt) {
		eventually(t, "the questions of "+thread, func() bool {
			state := s.state(thread)
			if state != nil {
				asks = state.Interrupts
			}
			return state != nil && len(asks) == count
		})
		return asks
	}
	finish := func(thread, values string) {
		s.engine("signal", thread, "go").ok()
		eventually(t, "the end of "+thread, func() bool { return s.state(thread).Status == events.Done })
		wantJSON(t, s.state(thread).Values, values)
	}
	file := s.write("g.yaml", racingApproval)

	// With no fold service, the command that runs it hears of the answers.
	attended := s.start("engine", "run", file, "--thread", "attended")
	id := open("attended", 1)[0].ID
	s.answer("attended", id, "false", "bob", "--detach").ok()
	finish("attended", `{"approved": false, "expired": false}`)
	attended.wait().ok()

	service := s.start("engine", "serve", file)
	service.firstLine()
	s.engine("run", "g", "--thread", "approved", "--detach").ok()
	s.engine("run", "g", "--thread", "withdrawn", "--detach").ok()
	id = open("approved", 1)[0].ID
	s.answer("approved", id, "true", "bob", "--detach").ok()
	service.kill()
	s.start("engine", "serve", file).firstLine()
	s.answer("approved", id, "true", "cat", "--detach").ok()
	finish("approved", `{"approved": true, "expired": false}`)

	open("withdrawn", 1)
	s.engine("signal", "withdrawn", "withdrawn").ok()
	open("withdrawn", 0)
	finish("withdrawn", `{}`)

	s.engine("run", s.write("brief.yaml", strings.Replace(racingApproval, "1h", "200ms", 1)), "--thread", "expired", "--detach").ok()
	finish("expired", `{"approved": false, "expired": true}`)
	s.replay("history", "approved").ok().prints("approve asks", "by cat")
	s.replay("verify").ok()
}

const signedApproval = `
name: pay
state: {approved: {}}
nodes: {approve: {approval: {signed: true, show: '"pay 5?"'}}}
edges: [{from: START, to: approve}]`

// newKey writes the files NAME and NAME.pub.
func (s *site) newKey(name string) (ed25519.PrivateKey, ssh.Signer) {
	_, private, err := ed25519.GenerateKey(nil)
	noError(s.t, err)
	block, err := ssh.MarshalPrivateKey(private, "")
	noError(s.t, err)
	signer, err := ssh.NewSignerFromKey(private)
	noError(s.t, err)
	s.write(name, string(pem.EncodeToMemory(block)))
	s.write(name+".pub", string(ssh.MarshalAuthorizedKey(signer.PublicKey())))
	return private, signer
}

func (s *site) askSigned(thread string) events.Interrupt {
	return s.engine("run", s.write("pay.yaml", signedApproval), "--thread", thread).is(events.Interrupted).Interrupts[0]
}

func TestSignedAnswers(t *testing.T) {
	t.Parallel()
	url := natstest.NewServer(t).URL()
	s := newSite(t).withEnv("NATS_URL=" + url)
	_, bob := s.newKey("bob")
	_, mallory := s.newKey("mallory")
	s.engine("user", "add", "bob", "--key", "bob").exits(2, "private")
	s.engine("user", "add", "bob", "--key", "bob.pub").ok()
	signers := s.write("signers", "# ours\r\nbob "+string(ssh.MarshalAuthorizedKey(bob.PublicKey())))

	id := s.askSigned("t").ID
	head := s.state("t").Head
	s.answer("t", id, "true", "bob").exits(1, "only signed", "--sign")
	s.answer("t", id, "true", "bob", "--sign", "mallory").exits(1, "wrong key")
	s.answer("t", id, "true", "eve", "--sign", "mallory").exits(1, `no user "eve"`)
	s.answer("t", id, "true", "bob", "--sign", "pay.yaml").exits(2, "no key")
	if s.state("t").Head != head {
		t.Error("a refused answer has changed the thread")
	}
	s.answer("t", id, "true", "bob", "--sign", "bob", "--reason", "checked").is(events.Done)
	s.replay("history", "t").ok().prints("by bob [signed]")
	s.replay("fork", "t", "--step", "1", "--to", "copy").ok()
	export := s.write("t.jsonl", s.replay("export", "t").ok().stdout)
	s.replay("verify", "--file", export, "--signers", signers).ok().prints("Signed by an allowed signer: 1 answer")
	s.replay("verify", "--signers", s.write("wrong", "bob\n")).exits(2, "wrong:1:")

	// Over NATS, the signature is made elsewhere.
	s.start("engine", "serve").firstLine()
	ask, conn := s.askSigned("n"), natstest.Connect(t, url)
	statement, err := events.StatementOf("n", ask, events.Answer{Actor: "bob", Value: false})
	noError(t, err)
	signature, err := sshsign.Sign(bob, statement)
	noError(t, err)
	for _, c := range []struct {
		value bool
		want  string
	}{{true, "the signature is bad"}, {false, `"status":"done"`}} {
		body := fields{"thread": "n", "interrupt": ask.ID, "value": c.value, "actor": "bob", "signature": signature, "wait": true}
		if got := natstest.Request(t, conn, "fg.api.resume", []byte(encode(t, body))); !strings.Contains(string(got.Data), c.want) {
			t.Errorf("the answer %v gets %s", c.value, got.Data)
		}
	}
	s.replay("verify", "--signers", signers).ok().prints("3 answers")

	// An operator's own store can give bob any key. The auditor's list does not.
	forger := newSite(t)
	forger.engine("user", "add", "bob", "--key", filepath.Join(s.dir, "mallory.pub")).ok()
	engine, err := foldgraph.Open(t.Context(), foldgraph.Data(forger.data))
	noError(t, err)
	defer engine.Close()
	b := foldgraph.New[struct {
		Approved bool `json:"approved"`
	}]("pay")
	b.Edge(foldgraph.Start, b.Approval("approve", foldgraph.Approval{Signed: true, Form: fields{"type": "object"}}))
	g, err := b.Build()
	noError(t, err)
	asked, err := g.Run(t.Context(), engine, "t", fields{})
	noError(t, err)
	done, err := g.Resume(t.Context(), engine, "t",
		foldgraph.AnswerTo(asked.Interrupts[0].ID, true), foldgraph.Actor("bob"), foldgraph.Sign(mallory))
	if err != nil || !done.State.Approved || !asked.Interrupts[0].Approval.Signed {
		t.Fatalf("the Go API gives %+v, %v", done, err)
	}
	forger.replay("verify").ok().prints("only --signers")
	forger.replay("verify", "--signers", signers).exits(1, `the answer of "bob" to "approve"`, "forged")
}

func TestAnEditedSignedAnswerIsCaught(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.newKey("bob")
	s.engine("user", "add", "bob", "--key", "bob.pub").ok()
	s.answer("t", s.askSigned("t").ID, "false", "bob", "--sign", "bob", "--detach").ok() // so it is the last record
	export := s.replay("export", "t").ok().stdout
	lines := strings.Split(strings.TrimSpace(export), "\n")
	_, record, _ := strings.Cut(lines[len(lines)-2], `"data":`)
	record = strings.TrimSuffix(record, "}")
	for cause, edit := range map[string]*strings.Replacer{
		"not the one that was signed": strings.NewReplacer(`"value":false`, `"value":true`),
		"its signature is bad":        strings.NewReplacer(`"value":false`, `"value":true`, `\"answer\":false`, `\"answer\":true`),
		"takes only signed answers":   strings.NewReplacer(`"grade":"signed",`, ``, `"signature"`, `"other"`),
	} {
		forged := edit.Replace(record)
		old, now := events.DigestOf([]byte(record)), events.DigestOf([]byte(forged))
		file := s.write("forged.jsonl", strings.NewReplacer(record, forged, string(old), string(now)).Replace(export))
		s.replay("verify", "--file", file).exits(1, cause, `"bob"`, "forged")
	}
}

func TestSigningThroughAnAgent(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("its ssh-agent listens on a named pipe")
	}
	t.Parallel()
	dir, err := os.MkdirTemp("", "agent") //nolint:usetesting // a socket's path must be short
	noError(t, err)
	defer os.RemoveAll(dir)
	listener, err := net.Listen("unix", filepath.Join(dir, "socket"))
	noError(t, err)
	defer listener.Close()
	keyring := agent.NewKeyring()
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			_ = agent.ServeAgent(keyring, conn) // it ends with the command
			_ = conn.Close()
		}
	}()
	s := newSite(t).withEnv("SSH_AUTH_SOCK=" + listener.Addr().String())
	private, _ := s.newKey("bob")
	s.engine("user", "add", "bob", "--key", "bob.pub").ok()
	id := s.askSigned("t").ID
	s.answer("t", id, "true", "bob", "--sign", "bob.pub").exits(2, "ssh-add")
	noError(t, keyring.Add(agent.AddedKey{PrivateKey: private}))
	s.answer("t", id, "true", "bob", "--sign", "bob.pub").is(events.Done)
}
