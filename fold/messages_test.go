package fold_test

import (
	"bytes"
	"fmt"
	"os"
	"testing"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/fold"
)

const chat = `
	state: {chat: {reducer: messages}}
	nodes: {idle: {script: None}}
	edges: [{from: START, to: idle}]`

// ownResults are the recorded cases in which foldgraph differs from Python on
// purpose. testdata/messages/README.md says why.
var ownResults = map[string]string{
	"remove without content":        `[]`,
	"an object that is no message":  `[{"id":"m1"}]`,
	"an empty id":                   `[{"content":"a","id":"new","type":"human"},{"content":"b","id":"new","type":"human"}]`,
	"one id twice after remove all": `[{"content":"b","id":"m1","type":"human"}]`,
	"a removal after remove all":    `[]`,
	"a chunk dumped by Python":      `[{"content":"piece","id":"new","type":"ai"}]`,
}

func TestMessagesFoldAsInAddMessages(t *testing.T) {
	lines, err := os.ReadFile("testdata/messages/cases.jsonl")
	if err != nil {
		t.Fatal(err)
	}
	for line := range bytes.Lines(lines) {
		recorded := object(string(line))
		name := recorded["name"].(string)
		t.Run(name, func(t *testing.T) {
			want, differs := ownResults[name]
			if !differs {
				want = text(recorded["python"])
			}
			d := newDriver(t, chat)
			d.equal("the messages after "+text(recorded["writes"]), text(foldMessages(d, recorded["writes"].([]any))), want)
		})
	}
}

// foldMessages makes a checkpoint of each write, and describes the messages as the recorders do.
func foldMessages(d *driver, writes []any) any {
	for _, write := range writes {
		p, err := d.thread.Update(d.stamp(), map[string]any{"chat": write}, "", d.graph)
		if err != nil {
			return "refused"
		}
		d.commit(p, nil)
	}
	d.checkReplay()
	described := []any{}
	for _, stored := range d.thread.Result(d.now).Values["chat"].([]any) {
		message := fold.LangChainMessage(stored).(map[string]any)
		fields := map[string]any{}
		for _, key := range []string{"type", "content", "id", "name", "tool_call_id", "tool_calls"} {
			if v := message[key]; v != nil && text(v) != "[]" {
				fields[key] = v
			}
		}
		if len(fmt.Sprint(message["id"])) > 30 {
			fields["id"] = "new"
		}
		if extra, _ := message["additional_kwargs"].(map[string]any); extra["__openai_role__"] != nil {
			fields["openai_role"] = extra["__openai_role__"]
		}
		described = append(described, fields)
	}
	return described
}

func TestAMessageObjectIsKeptAsWritten(t *testing.T) {
	d := newDriver(t, chat)
	const message = `{"content":null,"id":"m","role":"assistant","tool_calls":[{"function":{"arguments":"{}","name":"f"}}]}`
	d.expect(d.run(`{"chat": `+message+`}`), "done", `{"chat":[`+message+`]}`)
}

func TestAnOverwriteTakesEveryFormOfMessage(t *testing.T) {
	d := newDriver(t, chat)
	got := foldMessages(d, []any{"old", events.Overwrite([]any{"a", []any{"ai", "b"}})})
	d.equal("the messages", text(got), `[{"content":"a","id":"new","type":"human"},{"content":"b","id":"new","type":"ai"}]`)
}

func TestABadMessageIsNamed(t *testing.T) {
	d := newDriver(t, chat)
	_, err := d.thread.Update(d.stamp(), object(`{"chat": ["a", 7]}`), "", d.graph)
	d.equal("the error", fmt.Sprint(err),
		`the update writes a bad value to "chat": item 2: a message is an object, a text or [role, content], and this is the integer 7`)
}
