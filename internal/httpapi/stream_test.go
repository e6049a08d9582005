package httpapi

import (
	"io"
	"slices"
	"strings"
	"testing"
)

func wantNames(t *testing.T, all []sent, want string) {
	t.Helper()
	var names []string
	for _, e := range all {
		name, _, _ := strings.Cut(e.event, ":")
		names = append(names, name)
	}
	if got := strings.Join(names, " "); got != want {
		t.Fatalf("got  %s\nwant %s\n%v", got, want, all)
	}
}

func wantData(t *testing.T, e sent, part string) {
	t.Helper()
	if !strings.Contains(e.data, part) {
		t.Errorf("the %s event %s lacks %s", e.event, e.data, part)
	}
}

func TestStreamModes(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	all, _ := f.stream("POST "+f.thread("t")+"/runs/stream",
		`{"assistant_id":"count","input":{},"stream_mode":["values","updates","custom","tasks","checkpoints","messages-tuple"]}`)
	wantNames(t, all, "metadata values checkpoints tasks custom custom messages custom tasks updates values checkpoints "+
		"tasks tasks updates values checkpoints end")
	for at, part := range map[int]string{
		1: `{"log":[],"n":0}`, 2: `"next":["first"]`, 3: `"input":{"log":[],"n":0}`, 4: `"Hel"`, 6: `[{"content":"lo","id":`,
		7: `{"percent":50}`, 8: `"result":{"log":["first"],"n":1}`, 9: `{"first":{"log":["first"],"n":1}}`, 17: `"status":"success"`,
	} {
		wantData(t, all[at], part)
	}
	ids := map[string]bool{}
	for _, e := range all {
		ids[e.id] = true
	}
	if len(ids) != len(all) {
		t.Errorf("some events share an ID: %v", all)
	}
}

func TestStreamOfAPauseAResumeAndAFailure(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	stream := "POST " + f.thread("t") + "/runs/stream"
	for _, input := range []string{`{}`, `null`} { // the second has nothing to do
		all, _ := f.stream(stream, `{"assistant_id":"ask","input":`+input+`,"stream_mode":["values","updates"]}`)
		wantNames(t, all, "metadata values updates values end")
		wantData(t, all[2], `{"__interrupt__":[{"id":"`)
		wantData(t, all[4], `"status":"success"`)
	}
	all, _ := f.stream(stream, `{"assistant_id":"ask","command":{"resume":true}}`)
	wantNames(t, all, "metadata values values end")
	wantData(t, all[2], `"answer":true`)

	all, _ = f.stream("POST /runs/stream", `{"assistant_id":"count","input":{"n":-5}}`)
	wantNames(t, all, "metadata values values error end")
	wantData(t, all[3], "n is negative")
}

func TestStreamOfSubgraphs(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	stream := "POST " + f.thread("t") + "/runs/stream"
	all, _ := f.stream(stream, `{"assistant_id":"outer","input":{},"stream_mode":"updates","stream_subgraphs":true}`)
	wantNames(t, all, "metadata updates|inner updates end")
	all, _ = f.stream(stream, `{"assistant_id":"outer","command":{"resume":1},"stream_mode":"updates","stream_subgraphs":true}`)
	wantNames(t, all, "metadata updates|inner updates end")
	wantData(t, all[1], `{"approve":{"answer":1,`)
	wantData(t, all[2], `{"inner":{"answer":1}}`)
}

func TestStreamResumesAfterEveryEvent(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	thread := f.thread("t")
	const modes = `"stream_mode":["values","updates","checkpoints"]}`
	streams := map[string][]sent{}
	for _, body := range []string{`"ask","input":{},`, `"ask","command":{"resume":1},`, `"ask","input":{"draft":"v2"},`} {
		all, location := f.stream("POST "+thread+"/runs/stream", `{"assistant_id":`+body+modes)
		streams[location] = all
	}
	other := f.replica()
	for location, all := range streams {
		if again, _ := other.stream("GET "+location, ""); !slices.Equal(again, all) {
			t.Errorf("a join gives\n%v, and the run gave\n%v", again, all)
		}
		for i, last := range all {
			rest, _ := other.stream("GET "+location, "", "Last-Event-ID", last.id)
			if want := all[min(i+1, len(all)-1):]; !slices.Equal(rest, want) {
				t.Errorf("after event %d:\ngot  %v\nwant %v", i, rest, want)
			}
		}
		for _, query := range []string{`?stream_mode=["updates","tasks"]`, "?stream_mode=updates&stream_mode=tasks"} {
			chosen, _ := other.stream("GET "+location+query, "")
			wantNames(t, chosen, "metadata tasks tasks updates end")
		}
		other.call("GET "+location, "", "Last-Event-ID", "seven").at("code").is(`"wrong_call"`)
	}
}

func TestCloseBreaksAStreamAndAnotherReplicaGoesOn(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	thread := f.thread("t")
	response := f.send(t.Context(), "POST "+thread+"/runs/stream", `{"assistant_id":"hold","input":{},"on_disconnect":"cancel"}`)
	defer response.Body.Close()
	var last sent
	var broke error
	for e, err := range readEvents(response.Body) {
		if broke = err; err == nil {
			last = e
		}
		if e.event == modeValues {
			f.api.Close()
		}
	}
	if broke == nil {
		t.Fatal("the stream ended cleanly, as if its run were over")
	}
	other := f.replica()
	other.ok("POST "+thread+"/signal", `{"name":"go"}`)
	rest, _ := other.stream("GET "+response.Header.Get("Location"), "", "Last-Event-ID", last.id)
	wantNames(t, rest, "values end")
	wantData(t, rest[0], `["went"]`)
}

func TestStreamOfAQueuedRun(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	for _, test := range []struct{ name, names, last string }{
		{"runs", "metadata values values end", success}, {"cancelled", "metadata end", interrupted}, {"deleted", "metadata error end", failed},
	} {
		thread := f.thread(test.name)
		f.start(thread, hold("one", enqueue))
		response := f.send(t.Context(), "POST "+thread+"/runs/stream", hold("two", enqueue))
		run := response.Header.Get("Content-Location")
		switch test.name {
		case "runs":
			f.ok("POST "+thread+"/signal", `{"name":"go"}`)
			f.awaitStatus(run, running)
			f.ok("POST "+thread+"/signal", `{"name":"go"}`)
		case "cancelled":
			f.ok("POST "+run+"/cancel", "")
		case "deleted":
			f.ok("DELETE "+thread, "")
		}
		all := drain(t, response.Body)
		response.Body.Close()
		wantNames(t, all, test.names)
		wantData(t, all[len(all)-1], test.last)
	}
}

func drain(t *testing.T, body io.Reader) (all []sent) {
	t.Helper()
	for e, err := range readEvents(body) {
		must(t, err)
		all = append(all, e)
	}
	return all
}
