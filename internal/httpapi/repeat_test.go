package httpapi

import (
	"net/http"
	"slices"
	"strings"
	"testing"
)

// twice makes a request and repeats it. The repeat must get the same answer at
// path, and leave the thread's log as it was.
func (f *fixture) twice(thread, line, body, key, path string) answer {
	f.t.Helper()
	first := f.ok(line, body, keyHeader, key)
	before := f.ok("GET "+thread+"/events?limit=1000", "").String()
	f.ok(line, body, keyHeader, key).at(path).is(first.at(path).String())
	if after := f.ok("GET "+thread+"/events?limit=1000", "").String(); after != before {
		f.t.Errorf("the repeat of %s %s changed the log from\n%s\nto\n%s", line, body, before, after)
	}
	return first
}

func TestEveryRouteThatWritesDescribesTheKey(t *testing.T) {
	doc, err := description()
	must(t, err)
	for path, item := range doc.Paths.Map() {
		for method, operation := range item.Operations() {
			writes := operation.Parameters.GetByInAndName("header", "X-Actor") != nil
			if keyed := operation.Parameters.GetByInAndName("header", keyHeader) != nil; keyed != writes {
				t.Errorf("%s %s: X-Actor is %v, and the key is %v", method, path, writes, keyed)
			}
		}
	}
}

func TestARepeatedRunIsTheSameRun(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	thread := f.thread("t")
	const count = `{"assistant_id":"count","input":{}}`
	f.twice(thread, "POST "+thread+"/runs/wait", count, "first", "n").at("n").is("1")
	streamed, _ := f.stream("POST "+thread+"/runs/stream", count, keyHeader, "second")
	f.ok("POST "+thread+"/runs/wait", count).at("n").is("3")

	// Each repeat tells of its own run, though the thread has gone on.
	f.ok("POST "+thread+"/runs/wait", count, keyHeader, "first").at("n").is("1")
	again, _ := f.stream("POST "+thread+"/runs/stream", count, keyHeader, "second")
	if !slices.EqualFunc(streamed, again, func(a, b sent) bool { return a.event == b.event && a.data == b.data }) {
		t.Errorf("the stream was\n%v\nand its repeat\n%v", streamed, again)
	}
	f.ok("GET "+thread+"/state", "").at("values.n").is("3")

	fromEarlier := `{"assistant_id":"count","checkpoint_id":"1","command":{"update":{"n":10}}}`
	f.twice(thread, "POST "+thread+"/runs/wait", fromEarlier, "third", "n").at("n").is("11")
	const edit = `{"values":{"n":1}}`
	edited := f.twice(thread, "POST "+thread+"/state", edit, "edit", "checkpoint")
	f.twice(thread, "POST "+thread+"/state", `{"values":{"n":1},"checkpoint_id":"1"}`, "edit the past", "checkpoint")
	f.ok("POST "+thread+"/state", edit, keyHeader, "edit").is(edited.String())
}

func TestARepeatDoesNotPreemptOrRejectItsOwnRun(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	for _, strategy := range []string{enqueue, reject, interrupt, rollback} {
		thread := f.thread(strategy)
		body := `{"assistant_id":"hold","input":{},"multitask_strategy":"` + strategy + `"}`
		run := f.twice(thread, "POST "+thread+"/runs", body, "k", "run_id").header.Get("Content-Location")
		f.awaitStatus(run, running)
		f.twice(thread, "POST "+run+"/cancel?action=rollback", "", "undo", "")
	}
}

func TestARepeatedSignalOrAnswerCountsOnce(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	thread := f.thread("signalled")
	first := f.start(thread, `{"assistant_id":"hold","input":{}}`)
	second := f.start(thread, `{"assistant_id":"hold","input":{}}`)
	f.ok("POST "+thread+"/signal", `{"name":"go"}`, keyHeader, "k")
	f.awaitStatus(first, success)
	f.awaitStatus(second, running)
	f.twice(thread, "POST "+thread+"/signal", `{"name":"go"}`, "k", "status").at("status").is(`"running"`)
	f.ok("GET "+thread+"/state", "").at("values.log").is(`["went"]`)

	for key, command := range map[string]string{"plain": `{"resume":"yes"}`, "edited": `{"resume":"yes","update":{"draft":"v2"}}`} {
		thread := f.thread(key)
		ask, answer := `{"assistant_id":"ask","input":{}}`, `{"assistant_id":"ask","command":`+command+`}`
		f.ok("POST "+thread+"/runs/wait", ask)
		f.ok("POST "+thread+"/runs/wait", answer, keyHeader, key)
		f.ok("POST "+thread+"/runs/wait", ask)
		f.twice(thread, "POST "+thread+"/runs/wait", answer, key, "answer").at("answer").is(`"yes"`)
		f.ok("GET "+thread, "").at("status").is(`"interrupted"`)
	}
}

func TestARepeatMakesNoSecondThread(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	for _, c := range [][2]string{
		{"POST /threads", `{}`},
		{"POST /threads", `{"thread_id":"t"}`},
		{"POST /threads/t/copy", ""},
		{"POST /threads/t/runs/wait", `{"assistant_id":"count","input":{}}`},
		{"POST /runs/wait", `{"assistant_id":"count","input":{}}`},
	} {
		first := f.ok(c[0], c[1], keyHeader, "k")
		f.ok(c[0], c[1], keyHeader, "k").is(first.String())
	}
	copied := f.ok("POST /threads/t/copy", "", keyHeader, "with history")
	f.ok("POST /threads/t/copy", "", keyHeader, "with history").is(copied.String())
	if all := f.ok("POST /threads/search", "").value.([]any); len(all) != 5 {
		t.Errorf("there are %d threads", len(all))
	}

	const gone = `{"assistant_id":"count","input":{},"on_completion":"delete"}`
	f.ok("POST /runs/wait", gone, keyHeader, "gone")
	f.call("POST /runs/wait", gone, keyHeader, "gone").at("code").is(`"refused"`)
}

func TestARepeatedDeleteSparesTheNextThreadOfThatID(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	thread := f.thread("t")
	f.ok("DELETE "+thread, "", keyHeader, "k")
	f.ok("DELETE "+thread, "", keyHeader, "k")
	f.thread("t")
	f.twice(thread, "DELETE "+thread, "", "k", "")
}

func TestAKeyThatIsTooLongIsRefused(t *testing.T) {
	t.Parallel()
	a := newFixture(t).call("POST /threads", "", keyHeader, strings.Repeat("k", maxKeyBytes+1))
	if a.status != http.StatusBadRequest || !strings.Contains(a.at("message").text(), keyHeader) {
		t.Errorf("got %d %v", a.status, a)
	}
}

func TestARepeatedChangeOfAnItemDoesNotUndoALaterOne(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	const item = "/store/items?namespace=n&key=k"
	f.ok("PUT /store/items", `{"namespace":["n"],"key":"k","value":{"v":1}}`, keyHeader, "put")
	f.ok("DELETE "+item, "", keyHeader, "delete")
	f.ok("PUT /store/items", `{"namespace":["n"],"key":"k","value":{"v":2}}`)
	f.ok("PUT /store/items", `{"namespace":["n"],"key":"k","value":{"v":1}}`, keyHeader, "put")
	f.ok("DELETE "+item, "", keyHeader, "delete")
	f.ok("GET "+item, "").at("value.v").is("2")
}
