package httpapi

import (
	"strconv"
	"strings"
	"testing"
	"time"
)

func TestAssistants(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	page := f.ok("POST /assistants/search", `{"sort_by":"name","sort_order":"asc","limit":2,"offset":1,"select":["name","version"]}`)
	page.is(`[{"name":"count","version":1},{"name":"hold","version":1}]`)
	if next := page.header.Get("X-Pagination-Next"); next != "3" {
		t.Errorf("the next page is at %q", next)
	}
	f.ok("POST /assistants/search", `{"graph_id":"none"}`).is(`[]`)
	f.ok("GET /assistants/count", "").at("description").is(`"Two steps that add to a log."`)
	drawn := f.ok("GET /assistants/count/graph?xray=false", "")
	drawn.at("nodes.*.id").is(`["__start__","first","second","__end__"]`)
	drawn.at("edges.0").is(`{"source":"__start__","target":"first","conditional":false}`)
	for _, name := range []string{"none", "a.%2A%20%3E"} {
		f.fails("GET /assistants/"+name, "", 404, "unknown_assistant", "deploy")
	}
}

func TestThreads(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.ok("POST /threads", `{"thread_id":"a","metadata":{"user":{"name":"ann","tier":1}}}`).at("status").is(`"idle"`)
	f.fails("POST /threads", `{"thread_id":"a"}`, 409, "exists", `"a"`)
	f.ok("POST /threads", `{"thread_id":"a","if_exists":"do_nothing"}`).at("metadata.user.name").is(`"ann"`)
	f.ok("GET /threads/a/state", "").at("checkpoint").is(`null`)
	f.ok("POST /threads/a/history", "").is(`[]`)
	f.ok("POST /threads/a/copy", "").at("metadata.user.tier").is(`1`)

	f.ok("POST /threads/a/runs/wait", `{"assistant_id":"count","input":{}}`)
	copied := f.ok("POST /threads/a/copy", "")
	copied.at("values.log").is(`["first","second"]`)
	f.ok("GET /threads/"+copied.at("thread_id").text()+"/runs", "").is(`[]`)

	f.ok("DELETE /threads/a", "", "X-Actor", "ann")
	f.fails("GET /threads/a", "", 404, "unknown_thread", `"ann" deleted it`)
	f.ok("POST /threads/search", `{"ids":["a"]}`).is(`[]`)
	f.ok("DELETE /threads/a", "")
}

func TestAnErasureNamesTheCopiesThatRemain(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.ok("POST /threads", `{"thread_id":"a"}`)
	f.ok("POST /threads/a/runs/wait", `{"assistant_id":"count","input":{}}`)
	copied := f.ok("POST /threads/a/copy", "").at("thread_id").text()
	f.ok("DELETE /threads/a?erase=true", "").at("unreached.*.thread").is(`["` + copied + `"]`)
}

func TestSearch(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	for i, id := range []string{"a", "b", "c", "d"} {
		f.ok("POST /threads", `{"thread_id":"`+id+`","metadata":{"user":{"odd":`+strconv.Itoa(i%2)+`,"x":0}}}`)
	}
	for _, run := range [][3]string{{"c", "outer", `{}`}, {"b", "count", `{"n":-5}`}, {"a", "count", `{"n":6}`}} {
		time.Sleep(time.Millisecond) // the resolution of the times that threads are sorted by
		f.ok("POST /threads/"+run[0]+"/runs/wait", `{"assistant_id":"`+run[1]+`","input":`+run[2]+`}`)
	}
	for query, want := range map[string]string{
		`{}`:                                         `["a","b","c","d"]`, // no subgraph among them
		`{"sort_by":"created_at"}`:                   `["d","c","b","a"]`,
		`{"limit":2,"offset":1}`:                     `["b","c"]`,
		`{"status":"interrupted"}`:                   `["c"]`,
		`{"status":"error"}`:                         `["b"]`,
		`{"values":{"n":7}}`:                         `["a"]`,
		`{"values":{"n":{"$gt":0,"$lte":7}}}`:        `["a"]`,
		`{"metadata":{"user.odd":{"$ne":1}}}`:        `["a","c"]`,
		`{"ids":["d","none","b"]}`:                   `["b","d"]`,
		`{"metadata":{"graph_id":"ask"}}`:            `[]`,
		`{"metadata":{"user":{"odd":1}},"offset":1}`: `["d"]`,
	} {
		f.ok("POST /threads/search", query).at("*.thread_id").is(want)
	}
	f.ok("POST /threads/count", "").is("4")
	f.ok("POST /threads/count", `{"status":"idle","metadata":{"user":{"odd":{"$lt":1}}}}`).is("1")
	f.fails("POST /threads/search", `{"values":{"n":{"$in":[7]}}}`, 422, "wrong_call", `values: the filter has the unknown operator "$in"`)
	f.fails("POST /threads/count", `{"metadata":{"n":{"$gt":true}}}`, 422, "wrong_call", "needs a number or a string")
}

func TestAnyThreadIDSurvivesAPath(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	for _, id := range []string{"/", "a/b", "a//b/", ".", "..", "*", "a.b >", "用户 1", "search", "%2F", "?x#y", "a\r\nb: c", strings.Repeat("é", 128)} {
		thread := f.thread(id)
		_, location := f.stream("POST "+thread+"/runs/stream", `{"assistant_id":"count","input":{}}`)
		f.ok("GET "+strings.TrimSuffix(location, "/stream"), "").at("thread_id").is(strconv.Quote(id))
		f.ok("GET "+thread, "").at("values.n").is(`1`)
	}
}

func TestHistoryAndTimeTravel(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	thread := f.thread("t")
	f.ok("POST "+thread+"/runs/wait", `{"assistant_id":"count","input":{}}`)
	history := f.ok("POST "+thread+"/history", "")
	history.at("*.next").is(`[[],["second"],["first"]]`)
	history.at("*.metadata.source").is(`["loop","loop","input"]`)
	history.at("*.parent_checkpoint.checkpoint_id").is(`["000000000001","000000000000","-00000000001"]`)
	history.at("2.tasks.0.result").is(`{"log":["first"],"n":1}`)
	for query, want := range map[string]string{
		`{"limit":2}`: `[2,1]`, `{"before":"000000000002","limit":1}`: `[1]`, `{"before":"0"}`: `[]`,
		`{"before":{"configurable":{"checkpoint_id":"1"}}}`: `[0]`, `{"metadata":{"source":"loop"},"limit":1}`: `[2]`,
	} {
		f.ok("POST "+thread+"/history", query).at("*.metadata.step").is(want)
	}
	f.ok("GET "+thread+"/state/000000000001", "").at("values.log").is(`["first"]`)
	f.ok("POST "+thread+"/state/checkpoint", `{"checkpoint":{"checkpoint_id":"0","checkpoint_ns":""}}`).at("next").is(`["first"]`)
	f.fails("GET "+thread+"/state/9", "", 404, "unknown_checkpoint", "9")

	f.fails("POST "+thread+"/state", `{"values":{"lgo":[]},"checkpoint_id":"1"}`, 422, "wrong_call", "log")
	f.ok("GET "+thread+"/state", "").at("metadata.step").is(`2`) // and so no rewind was stored
	edited := f.ok("POST "+thread+"/state", `{"values":{"log":["edit"]},"checkpoint_id":"1"}`).at("configurable.checkpoint_id")
	f.ok("GET "+thread+"/state/3", "").at("parent_checkpoint.checkpoint_id").is(`"000000000001"`)
	f.ok("POST "+thread+"/runs/wait", `{"assistant_id":"count","checkpoint_id":`+edited.String()+`}`).at("log").is(`["first","edit","second"]`)
	f.ok("POST "+thread+"/runs/wait", `{"assistant_id":"count","checkpoint_id":"0"}`).at("log").is(`["first","second"]`)
	f.ok("POST "+thread+"/runs/wait", `{"assistant_id":"count"}`).at("log").is(`["first","second"]`)
}

func TestUpdateOfANewThread(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.fails("POST "+f.thread("bare")+"/state", `{"values":{"n":1}}`, 422, "wrong_call", "graph_id")
	f.ok("POST /threads", `{"thread_id":"t","metadata":{"graph_id":"count"}}`)
	f.ok("POST /threads/t/state", `{"values":[["n",5]],"as_node":"first"}`)
	f.ok("POST /threads/t/runs/wait", `{"assistant_id":"count"}`).is(`{"log":["second"],"n":5,"user":null}`)
}

func TestSubgraphState(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	thread := f.thread("t")
	f.ok("POST "+thread+"/runs/wait", `{"assistant_id":"outer","input":{}}`)
	task := f.ok("GET "+thread+"/state?subgraphs=true", "").at("tasks.0")
	task.at("state.next").is(`["approve"]`)
	f.ok("POST "+thread+"/state/checkpoint", `{"checkpoint":`+task.at("checkpoint").String()+`}`).at("values.draft").is(`"v1"`)
	f.ok("POST "+thread+"/runs/wait", `{"assistant_id":"outer","command":{"resume":"yes"}}`).is(`{"answer":"yes"}`)
}

func TestLogRoutes(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	thread := f.thread("t")
	f.ok("POST "+thread+"/runs/wait", `{"assistant_id":"count","input":{"n":2}}`, "X-Actor", "ann")
	page := f.ok("GET "+thread+"/events?limit=3", "")
	page.at("events.*.type").is(`["create","barrier","write"]`)
	page = f.ok("GET "+thread+"/events?after="+page.at("next").String(), "")
	page.at("events.*.type").is(`["barrier","write","barrier"]`)
	page.at("next").is(`null`)
	f.ok("GET "+thread+"/diff?from=0&to=1", "").at("changes.*.field").is(`["log","n"]`)
	f.ok("GET "+thread+"/diff?from=0&to=last", "").at("to.step").is(`2`)
	blame := f.ok("GET "+thread+"/blame?field=n", "")
	blame.at("*.value").is(`[2,1]`)
	blame.at("0.actor").is(`"ann"`)
	f.ok("GET "+thread+"/verify", "").at("ok").is(`true`)
	f.fails("GET "+thread+"/blame?field=lg", "", 422, "wrong_call", "log")
	f.fails("GET "+thread+"/diff?from=0&to=7", "", 404, "unknown_checkpoint", "7")
	for _, route := range []string{"events", "verify", "blame?field=n", "runs", "state"} {
		f.fails("GET /threads/none/"+route, "", 404, "unknown_thread", "none")
	}
}

func TestStore(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.ok("GET /store/items?namespace=users.ann&key=k", "").is(`null`)
	f.ok("PUT /store/items", `{"namespace":["users","ann"],"key":"k","value":{"text":"likes tea","n":12345678901234567890123},"ttl":0.5}`)
	f.ok("PUT /store/items", `{"namespace":["users","b.* >"],"key":"k","value":{"text":"likes jam","note":"tea"},"index":["text"]}`)
	f.ok("PUT /store/items", `{"namespace":["users","cy"],"key":"k","value":{"text":"tea"},"index":false}`)
	f.ok("GET /store/items?namespace=users.ann&key=k", "").at("value.n").is(`12345678901234567890123`)
	f.ok(`GET /store/items?namespace=["users","b.*%20>"]&key=k`, "").at("value.note").is(`"tea"`)
	f.ok("POST /store/items/search", `{"namespace_prefix":["users"],"query":"tea"}`).at("items.*.namespace.1").is(`["ann"]`)
	f.ok("POST /store/items/search", `{"namespace_prefix":[],"filter":{"note":"tea"}}`).at("items.*.value.text").is(`["likes jam"]`)
	f.ok("POST /store/namespaces", `{"max_depth":1}`).is(`{"namespaces":[["users"]]}`)
	f.ok("DELETE /store/items", `{"namespace":["users","ann"],"key":"k"}`)
	f.ok("POST /store/namespaces", `{"suffix":["ann"]}`).is(`{"namespaces":[]}`)
	f.ok("PUT /store/items", `{"namespace":["a"],"key":"k","value":{},"ttl":"1w2d"}`)
	f.fails("PUT /store/items", `{"namespace":["a"],"key":"k","value":{},"ttl":"soon"}`, 422, "wrong_call", "a duration with a unit")
	f.fails("PUT /store/items", `{"namespace":[],"key":"k","value":1}`, 422, "wrong_call", "namespace")
}
