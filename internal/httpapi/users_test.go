package httpapi

import (
	"fmt"
	"io"
	"strings"
	"sync"
	"testing"

	"github.com/foldgraph/foldgraph/internal/ops"
	"github.com/foldgraph/foldgraph/streams"
)

func twoUsers(t *testing.T) (f *fixture, ann, bob client) {
	t.Parallel()
	f = newFixture(t)
	return f, f.user(ops.User{Name: "ann", Role: "user"}), f.user(ops.User{Name: "bob", Role: "user"})
}

func TestSubgraphsAndForksKeepTheOwner(t *testing.T) {
	f, ann, bob := twoUsers(t)
	id, _ := ann.run("outer", `{}`)
	namespace := ann.ok("GET /threads/"+id+"/state", "").at("tasks.0.checkpoint.checkpoint_ns").text()
	child := id + "/" + namespace
	empty := ann.ok("POST /threads", "").at("thread_id").text()
	copyOf := func(id string) string { return f.ok("POST /threads/"+id+"/copy", "").at("thread_id").text() }

	own, _ := bob.run("outer", `{}`)
	for _, thread := range []string{id, child, copyOf(id), copyOf(empty)} {
		ann.ok("GET /threads/"+pathSegment(thread), "")
		bob.refused("GET /threads/"+pathSegment(thread), "", 404, "none of yours")
		bob.refused("POST /threads/"+pathSegment(thread)+"/signal", `{"name":"go"}`, 404, "none of yours")
		bob.refused("GET /threads/"+own+"/diff?from=0&to=0&to_thread="+pathSegment(thread), "", 404, "none of yours")
		bob.ok("POST /threads/search", `{"ids":["`+thread+`"]}`).is(`[]`)
	}
	bob.ok("POST /threads/search", `{"sort_by":"created_at"}`).at("*.thread_id").is(`["` + own + `"]`)
}

func TestAUsersNewThreadHasAUUIDOrAGeneratedID(t *testing.T) {
	f, ann, bob := twoUsers(t)
	const creates = `{"assistant_id":"count","input":{},"if_not_exists":"create"}`
	f.thread("loan-1")
	for _, id := range []string{"loan-1", "loan-2", "request-0123", "01ARZ3NDEKTSV4RRFFQ69G5FAV"} { // taken or not
		ann.refused("POST /threads", `{"thread_id":"`+id+`","if_exists":"do_nothing"}`, 403, "a UUID or a generated ID")
		for _, route := range []string{"/runs", "/runs/stream"} {
			ann.refused("POST /threads/"+id+route, creates, 404, "a UUID or a generated ID")
		}
	}
	f.ok("POST /threads/search", "").at("*.thread_id").is(`["loan-1"]`)

	id := newUUID()
	ann.ok("POST /threads/"+id+"/runs/wait", creates, "Idempotency-Key", "k")
	for range 2 { // and once it is deleted, since its tombstone names ann
		bob.refused("POST /threads", `{"thread_id":"`+id+`","if_exists":"do_nothing"}`, 404, "none of yours")
		bob.refused("POST /threads/"+id+"/runs/wait", creates, 404, "none of yours", "Idempotency-Key", "k")
		bob.refused("GET /threads/"+id, "", 404, "none of yours")
		ann.ok("DELETE /threads/"+id, "")
	}
	ann.ok("POST /threads", `{"thread_id":"`+id+`"}`)
}

func TestOfTwoUsersWhoTakeOneIDOnlyOneGetsIt(t *testing.T) {
	_, ann, bob := twoUsers(t)
	for range 20 {
		line := "POST /threads/" + newUUID() + "/runs/stream"
		var statuses [2]int
		var both sync.WaitGroup
		for i, user := range []client{ann, bob} {
			both.Go(func() {
				statuses[i], _ = user.raw(line, `{"assistant_id":"count","input":{},"if_not_exists":"create"}`)
			})
		}
		both.Wait()
		if statuses != [2]int{200, 404} && statuses != [2]int{404, 200} {
			t.Fatalf("got %v", statuses)
		}
	}
}

func TestIDsFromARequestIDIncludeTheUser(t *testing.T) {
	f, ann, bob := twoUsers(t)
	for _, request := range [][2]string{{"POST /threads", ""}, {"POST /runs", countRun}} {
		made := map[string]bool{}
		for _, caller := range []client{ann, bob, {f, testToken}, ann, bob} {
			made[caller.ok(request[0], request[1], "Idempotency-Key", "1").at("thread_id").text()] = true
		}
		if len(made) != 3 {
			t.Errorf("%s by three callers with one key made %v", request[0], made)
		}
	}
}

func TestATokenFixesTheActor(t *testing.T) {
	f, ann, _ := twoUsers(t)
	id := ann.ok("POST /threads", "", "X-Actor", "bob").at("thread_id").text()
	header, err := f.engine.Header(t.Context(), ops.ThreadRequest{Thread: id})
	must(t, err)
	if header.Actor != "ann" || header.Grade != "authenticated" || header.Role != "user" || header.User != "ann" {
		t.Errorf("the record is %+v", header)
	}
	// LangGraph's client sends the API key of its environment beside a bearer token.
	f.ok("GET /threads/"+id, "", "X-Api-Key", "lsv2_other", "Authorization", "Bearer "+ann.token)

	id = f.ok("POST /threads", "", "X-Actor", "ann").at("thread_id").text()
	ann.refused("GET /threads/"+id, "", 404, "none of yours") // a name that is claimed owns nothing
}

func TestMemoryOfUsersAndOfTheirNodes(t *testing.T) {
	f, ann, bob := twoUsers(t)
	for _, namespace := range []string{`"users","ann"`, `"users","bob","notes"`, `"users","bobby"`, `"users"`, `"docs"`} {
		f.ok("PUT /store/items", `{"namespace":[`+namespace+`],"key":"k","value":"tea"}`)
	}
	for _, prefix := range []string{``, `"users"`, `"users","bob"`} {
		bob.ok("POST /store/items/search", `{"query":"tea","namespace_prefix":[`+prefix+`]}`).
			at("items.*.namespace").is(`[["users","bob","notes"]]`)
		bob.ok("POST /store/namespaces", `{"prefix":[`+prefix+`]}`).at("namespaces").is(`[["users","bob","notes"]]`)
	}
	for _, prefix := range []string{`"docs"`, `"users","ann"`, `"users","nobody"`} {
		bob.refused("POST /store/items/search", `{"namespace_prefix":[`+prefix+`]}`, 403, "only the memory under users/bob")
		bob.refused("PUT /store/items", `{"namespace":[`+prefix+`],"key":"k","value":1}`, 403, "out of reach")
	}

	result := func(caller client, expression string) answer {
		f.deploy(fmt.Sprintf("{name: recall, state: {found: {}}, nodes: {a: {script: %q}}, edges: [{from: START, to: a}]}",
			`{"found": `+expression+`}`))
		f.deploy(`{name: nested, state: {found: {}}, nodes: {a: {graph: {name: recall, state: {found: {}}, nodes: {a: ` +
			fmt.Sprintf("{script: %q}", `{"found": `+expression+`}`) + `}, edges: [{from: START, to: a}]}}}, ` +
			`edges: [{from: START, to: a}]}`)
		direct := caller.ok("POST /runs/wait", `{"assistant_id":"recall","input":{}}`)
		caller.ok("POST /runs/wait", `{"assistant_id":"nested","input":{}}`).at("found").is(direct.at("found").String())
		return direct
	}
	const all = `[task.user] + ["/".join(item["namespace"]) for item in memory.search([], limit=9)]`
	result(bob, all).at("found").is(`["bob","docs","users/bob/notes"]`)
	result(client{f, testToken}, all).at("found").is(`[null,"docs","users","users/ann","users/bob/notes","users/bobby"]`)
	result(ann, `[memory.get("docs", "k"), memory.get(["users", task.user], "k")]`).at("found").is(`["tea","tea"]`)
	for _, call := range []string{`get("users/ann", "k")`, `put("users/ann", "k", 1)`, `delete("users/ann", "k")`, `search("users/ann")`} {
		if message := result(bob, "memory."+call).at("__error__.message").text(); !strings.Contains(message, "out of reach") {
			t.Errorf("%s gave %q", call, message)
		}
	}
	ann.ok("GET /store/items?namespace=users.ann&key=k", "").at("value").is(`"tea"`)
}

const creditGraph = `
name: credit
state: {secret: {type: string}, amount: {type: integer}, approved: {type: boolean}}
nodes:
  check:
    approval:
      show: '{"amount": state["amount"]}'
      group: credit
      not: '[task.user]'
      need: 2
      form: {type: object, properties: {limit: {type: number}}}
    response: '{"approved": reply["approved"]}'
edges: [{from: START, to: check}]
`

func TestApproversSeeAnApprovalAndNothingElseOfItsThread(t *testing.T) {
	f, _, bob := twoUsers(t)
	f.deploy(creditGraph)
	member := func(name string, graphs ...string) client {
		return f.user(ops.User{Name: name, Role: "user", Groups: []string{"credit"}, Graphs: graphs})
	}
	owner, cat, dan, elsewhere := member("owner"), member("cat"), member("dan"), member("eve", "count")
	thread, _ := owner.run("credit", `{"secret":"hidden","amount":5}`)

	listed := cat.ok("GET /approvals", "")
	listed.at("*.value").is(`[{"amount":5}]`)
	for _, private := range []string{"hidden", "owner", thread} {
		if strings.Contains(listed.String(), private) {
			t.Errorf("the list shows %q: %v", private, listed)
		}
	}
	for _, other := range []client{owner, bob, elsewhere} {
		other.ok("GET /approvals", "").is(`[]`)
	}
	f.ok("GET /approvals", "").at("*.thread_id").is(`["` + thread + `"]`)
	f.ok("GET /approvals", "", "X-Actor", "cat").at("*.node").is(`["check"]`)
	f.ok("GET /approvals", "", "X-Actor", "bob").is(`[]`)

	answer := "POST /approvals/" + listed.at("0.id").text()
	bob.refused(answer, `{"approved":true}`, 404, "unknown_approval", "X-Actor", "cat")
	elsewhere.refused(answer, `{"approved":true}`, 404, "unknown_approval")
	owner.refused(answer, `{"approved":true}`, 409, "excluded")
	cat.refused(answer, `{}`, 422, "approved")
	cat.refused(answer, `{"approved":"no"}`, 422, "true, false")
	cat.refused(answer, `{"approved":true,"data":{"limit":"x"}}`, 409, "does not fit the form")
	cat.refused(answer, `{"approved":true,"signature":"x"}`, 409, "the signature is bad")
	cat.refused("GET /threads/"+thread, "", 404, "none of yours")

	for range 2 {
		cat.ok(answer, `{"approved":true,"data":{"limit":1},"reason":"fine"}`, "Idempotency-Key", "1").is(`null`)
	}
	cat.refused(answer, `{"approved":true}`, 409, "answered it already")
	cat.ok("GET /approvals", "").is(`[]`)
	dan.ok("GET /approvals", "").at("*.given").is(`[1]`)
	dan.ok(answer, `{"value":true}`, "Idempotency-Key", "1") // cat's key is not dan's
	f.awaitStatus("/threads/"+thread, "idle")
	owner.ok("GET /threads/"+thread, "").at("values.approved").is(`true`)
	dan.refused(answer, `{"value":true}`, 404, "unknown_approval")
}

func TestARefusalAdvisesWhatAnHTTPClientCanDo(t *testing.T) {
	f, ann, _ := twoUsers(t)
	f.deploy(strings.Replace(creditGraph, "need: 2", "signed: true", 1))
	cat := f.user(ops.User{Name: "cat", Role: "user", Groups: []string{"credit"}})
	thread, _ := ann.run("credit", `{"amount":5}`)
	id := cat.ok("GET /approvals", "").at("0.id").text()
	cat.refused("POST /approvals/"+id, `{"approved":true}`, 409, "POST it to /approvals/")
	ann.refused("POST /threads/"+thread+"/state", `{"values":{"amount":1}}`, 409, "an admin can send")
}

func TestAnApprovalInASubgraphOrAForkHasItsOwnID(t *testing.T) {
	f, ann, _ := twoUsers(t)
	f.deploy("name: nested\nstate: {amount: {type: integer}, approved: {type: boolean}}\nedges: [{from: START, to: a}]\n" +
		"nodes:\n  a:\n    graph:" + strings.ReplaceAll(strings.Replace(creditGraph, "need: 2", "need: 1", 1), "\n", "\n      "))
	cat := f.user(ops.User{Name: "cat", Role: "user", Groups: []string{"credit"}, Graphs: []string{"nested"}})
	thread, _ := ann.run("nested", `{"amount":5}`)
	first := cat.ok("GET /approvals", "").at("0.id").text()
	fork := ann.ok("POST /threads/"+thread+"/copy", "").at("thread_id").text()
	f.ok("POST /threads/"+fork+"/runs/wait", `{"assistant_id":"nested"}`, "X-Override", "true", "X-Reason", "what if")
	if second := cat.ok("GET /approvals", "").at("1.id").text(); second == "" || second == first {
		t.Fatalf("the IDs are %q and %q", first, second)
	}
	cat.ok("POST /approvals/"+first, `{"approved":true}`)
	f.awaitStatus("/threads/"+thread, "idle")
	ann.ok("GET /threads/"+fork, "").at("status").is(`"interrupted"`)
}

func TestRemovalEndsRequestsAndOpenStreamsOnAnotherService(t *testing.T) {
	f, ann, bob := twoUsers(t)
	url, token := f.engine.Address()
	other, err := ops.Open(t.Context(), ops.Config{Store: streams.Config{URL: strings.Replace(url, "://", "://"+token+"@", 1)}})
	must(t, err)
	defer other.Close()

	for name, user := range map[string]client{"ann": ann, "bob": bob} {
		id := user.ok("POST /runs", `{"assistant_id":"hold","input":{}}`).at("thread_id").text()
		var open []io.ReadCloser
		for _, route := range []string{"/stream", "/join"} {
			line := "GET /threads/" + id + "/runs/" + id + route + "?cancel_on_disconnect=true"
			response := f.send(t.Context(), line, "", "X-Api-Key", user.token)
			defer response.Body.Close()
			open = append(open, response.Body)
		}
		_, err := other.RemoveUser(t.Context(), ops.UserRequest{Name: name})
		must(t, err)
		if name == "ann" { // bob's streams stay quiet, and must end all the same
			f.ok("POST /threads/"+id+"/signal", `{"name":"go"}`)
		}
		for _, body := range open {
			if data, err := io.ReadAll(body); err == nil || strings.Contains(string(data), "went") {
				t.Errorf("after the removal of %s, a stream gave %q, %v", name, data, err)
			}
		}
		user.refused("POST /threads", "", 401, "has been removed")
		f.awaitStatus("/threads/"+id, map[string]string{"ann": "idle", "bob": "busy"}[name])
	}
	client{f, ann.token + "x"}.refused("POST /threads", "", 401, "it is unknown")
	client{f, ""}.refused("POST /threads", "", 401, "missing")
}
