package e2e

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"path"
	"strconv"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/foldgraph/foldgraph"
	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/natstest"
)

type fields = map[string]any

func (a action) forkID() string { return a.thread + " (fork)" }

// replyIn reads a reply that is JSON, with whichever of a result's keys it has.
func replyIn(text string) reply {
	var told struct {
		Thread string        `json:"thread"`
		Run    string        `json:"run"`
		Status events.Status `json:"status"`
	}
	_ = events.Unmarshal([]byte(text), &told) // some replies are no result
	return reply{text: text, thread: told.Thread, run: told.Run, status: told.Status}
}

type goFront struct{ engine *foldgraph.Engine }

func (goFront) failure(code string) string {
	return cmp.Or(map[string]string{"unknown_graph": "wrong_call"}[code], code)
}

func (f goFront) do(t *testing.T, a action) reply {
	result, err := f.call(t, a)
	got := reply{text: fmt.Sprint(err), thread: result.Thread, run: result.Run, status: events.Status(result.Status)}
	switch {
	case err == nil, result.Status == foldgraph.Failed:
	case errors.Is(err, foldgraph.ErrNoThread):
		got.failure = "unknown_thread"
	case errors.Is(err, foldgraph.ErrBusy):
		got.failure = "busy"
	case errors.Is(err, foldgraph.ErrWrongCall):
		got.failure = "wrong_call"
	case errors.Is(err, foldgraph.ErrRefused):
		got.failure = "refused"
	default:
		got.failure = "other"
	}
	return got
}

func (f goFront) call(t *testing.T, a action) (none foldgraph.Result[fields], _ error) {
	ctx, e := t.Context(), f.engine
	g, err := foldgraph.Deployed[fields](ctx, e, a.graph)
	if err != nil {
		return none, err
	}
	options := []foldgraph.CallOption{foldgraph.Actor(a.actor), foldgraph.Reason(frontsReason)}
	if a.overrides {
		options = append(options, foldgraph.Override(frontsReason))
	}
	if a.key != "" {
		options = append(options, foldgraph.RequestID(a.key))
	}
	if !a.waits && (a.op == "run" || a.op == "resume") {
		options = append(options, foldgraph.Detach())
	}
	if a.rejects {
		options = append(options, foldgraph.RejectIfBusy())
	}
	if a.run != "" {
		options = append(options, foldgraph.OnlyRun(a.run))
	}
	switch a.op {
	case "run":
		return g.Run(ctx, e, a.thread, parseJSON(t, a.text), options...)
	case "resume":
		if a.text != "" {
			options = append(options, foldgraph.AnswerTo(a.interrupt, parseJSON(t, a.text)))
		}
		return g.Resume(ctx, e, a.thread, options...)
	case "update":
		return g.Update(ctx, e, a.thread, parseJSON(t, a.text), options...)
	case "fork":
		return g.Fork(ctx, e, a.thread, a.step, a.forkID(), options...)
	case "rewind":
		return g.Rewind(ctx, e, a.thread, a.step, options...)
	case "signal":
		return none, e.Signal(ctx, a.thread, a.text, nil, options...)
	case "cancel":
		if a.noUndo {
			options = append(options, foldgraph.NoUndo())
		}
		return none, e.Cancel(ctx, a.thread, options...)
	}
	return none, e.Delete(ctx, a.thread, options...)
}

func (f goFront) read(t *testing.T, thread string) (checkpoints int, values any) {
	for _, name := range []string{"ask", "count", "gate", "hold", "pay", "poll", "ship"} {
		g, err := foldgraph.Deployed[fields](t.Context(), f.engine, name)
		noError(t, err)
		for checkpoint, err := range g.History(t.Context(), f.engine, thread) {
			if !errors.Is(err, foldgraph.ErrWrongCall) { // which all graphs but the thread's own give
				noError(t, err)
				checkpoints, values = checkpoints+1, checkpoint.Values()
			}
		}
	}
	return checkpoints, values
}

type commandFront struct{ site *site }

func (commandFront) failure(code string) string {
	if code == "wrong_call" || code == "unknown_graph" {
		return "exit 2"
	}
	return "exit 1"
}

func (f commandFront) on(t *testing.T) *site {
	s := *f.site
	s.t = t
	return &s
}

func (f commandFront) do(t *testing.T, a action) reply {
	if a.op == "writes" {
		return reply{text: f.on(t).replay("events", a.thread).ok().stdout}
	}
	step := strconv.Itoa(a.step)
	args := map[string][]string{
		"run":    {"engine", "run", a.graph, "--thread", a.thread, "--input", a.text},
		"resume": {"engine", "resume", a.thread},
		"update": {"engine", "update", a.thread, "--values", a.text},
		"signal": {"engine", "signal", a.thread, a.text},
		"cancel": {"engine", "cancel", a.thread},
		"delete": {"engine", "delete", a.thread},
		"fork":   {"replay", "fork", a.thread, "--json", "--step", step, "--to", a.forkID()},
		"rewind": {"replay", "rewind", a.thread, "--json", "--step", step},
	}[a.op]
	for flag, wanted := range map[string]bool{
		"--no-undo":                  a.noUndo,
		"--override":                 a.overrides,
		"--actor=" + a.actor:         true,
		"--reason=" + frontsReason:   true,
		"--request-id=" + a.key:      a.key != "",
		"--detach":                   !a.waits && (a.op == "run" || a.op == "resume"),
		"--if-busy=reject":           a.rejects,
		"--run=" + a.run:             a.run != "",
		"--value=" + a.text:          a.op == "resume" && a.text != "",
		"--interrupt=" + a.interrupt: a.interrupt != "",
	} {
		if wanted {
			args = append(args, flag)
		}
	}
	out := f.on(t).start(args[0], args[1:]...).wait()
	got := replyIn(out.stdout)
	if out.code != 0 && got.status != events.Failed {
		return reply{failure: fmt.Sprint("exit ", out.code), text: out.String()}
	}
	return got
}

func (f commandFront) read(t *testing.T, thread string) (int, any) {
	result := f.on(t).replay("state", "--json", thread).ok().result()
	return result.Step + 1, result.Values
}

type natsFront struct{ conn *nats.Conn }

func (natsFront) failure(code string) string { return code }

func (f natsFront) do(t *testing.T, a action) reply {
	body := fields{
		"thread": a.thread, "actor": a.actor, "reason": frontsReason, "override": a.overrides,
		"request_id": a.key, "run": a.run, "interrupt": a.interrupt,
	}
	maps.DeleteFunc(body, func(_ string, value any) bool { return value == "" })
	switch {
	case a.op == "run":
		body["graph"], body["input"] = a.graph, parseJSON(t, a.text)
	case a.op == "resume" && a.text != "":
		body["value"] = parseJSON(t, a.text)
	case a.op == "update":
		body["values"] = parseJSON(t, a.text)
	case a.op == "signal":
		body["name"] = a.text
	case a.noUndo:
		body["no_undo"] = true
	}
	if a.waits {
		body["wait"] = true
	}
	if a.rejects {
		body["if_busy"] = "reject"
	}
	message := natstest.Request(t, f.conn, "fg.api."+a.op, []byte(encode(t, body)))
	got := replyIn(string(message.Data))
	if message.Header.Get("Nats-Service-Error") != "" {
		got.failure = parseJSON(t, got.text).(fields)["error"].(fields)["code"].(string)
	}
	return got
}

func (f natsFront) read(t *testing.T, thread string) (int, any) {
	message := natstest.Request(t, f.conn, "fg.api.history", []byte(encode(t, fields{"thread": thread})))
	checkpoints := parseJSON(t, string(message.Data)).([]any)
	return len(checkpoints), checkpoints[len(checkpoints)-1].(fields)["values"]
}

// sendJSON makes a request of the HTTP API or the inspector. A reply's run is the end of its Content-Location.
func sendJSON(t *testing.T, method, address string, body fields, a action) reply {
	request, err := http.NewRequestWithContext(t.Context(), method, address, strings.NewReader(encode(t, body)))
	noError(t, err)
	request.Header = http.Header{
		"X-Api-Key": {frontsToken}, "X-Actor": {a.actor}, "X-Reason": {frontsReason}, "Idempotency-Key": {a.key},
		"X-Override": {strconv.FormatBool(a.overrides)},
	}
	response, err := http.DefaultClient.Do(request)
	noError(t, err)
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	noError(t, err)
	got := reply{text: string(data), run: path.Base(response.Header.Get("Content-Location"))}
	if response.StatusCode >= http.StatusBadRequest {
		got.failure = parseJSON(t, got.text).(fields)["code"].(string)
	}
	return got
}

type httpFront struct{ base string }

func (httpFront) failure(code string) string {
	return cmp.Or(map[string]string{"unknown_graph": "unknown_assistant"}[code], code)
}

func (f httpFront) thread(id string) string { return f.base + "/threads/" + url.PathEscape(id) }

func (f httpFront) do(t *testing.T, a action) reply {
	thread := f.thread(a.thread)
	switch a.op {
	case "update":
		return sendJSON(t, http.MethodPost, thread+"/state", fields{"values": parseJSON(t, a.text)}, a)
	case "signal":
		return sendJSON(t, http.MethodPost, thread+"/signal", fields{"name": a.text}, a)
	case "cancel":
		if a.run == "" {
			return sendJSON(t, http.MethodPost, thread+"/cancel", fields{"no_undo": a.noUndo}, a)
		}
		return sendJSON(t, http.MethodPost, thread+"/runs/"+a.run+"/cancel", nil, a)
	case "delete":
		return sendJSON(t, http.MethodDelete, thread, nil, a)
	case "writes":
		return sendJSON(t, http.MethodGet, thread+"/events", nil, action{})
	case "fork":
		got := sendJSON(t, http.MethodPost, thread+"/copy", nil, a)
		got.thread, _ = parseJSON(t, got.text).(fields)["thread_id"].(string)
		return got
	}
	return f.run(t, a)
}

func (f httpFront) run(t *testing.T, a action) reply {
	body := fields{"assistant_id": a.graph}
	switch {
	case a.op == "run":
		body["input"], body["if_not_exists"] = parseJSON(t, a.text), "create"
	case a.interrupt != "":
		body["command"] = fields{"resume": fields{a.interrupt: parseJSON(t, a.text)}}
	case a.text != "":
		body["command"] = fields{"resume": parseJSON(t, a.text)}
	}
	if a.rejects {
		body["multitask_strategy"] = "reject"
	}
	if !a.waits {
		return sendJSON(t, http.MethodPost, f.thread(a.thread)+"/runs", body, a)
	}
	got := sendJSON(t, http.MethodPost, f.thread(a.thread)+"/runs/wait", body, a)
	switch result := parseJSON(t, got.text).(fields); {
	case result["__interrupt__"] != nil:
		got.status = events.Interrupted
	case result["__error__"] != nil:
		got.status = events.Failed
	default:
		got.status = events.Done
	}
	return got
}

func (f httpFront) read(t *testing.T, thread string) (int, any) {
	states := parseJSON(t, sendJSON(t, http.MethodPost, f.thread(thread)+"/history", nil, action{}).text).([]any)
	return len(states), states[0].(fields)["values"]
}

type inspectorFront struct{ base string }

func (inspectorFront) failure(code string) string {
	return cmp.Or(map[string]string{"unknown_thread": "not_found", "busy": "refused"}[code], code)
}

func (f inspectorFront) do(t *testing.T, a action) reply {
	route, body := a.op, fields{"thread": a.thread, "actor": a.actor, "reason": frontsReason, "step": a.step}
	body["override"] = a.overrides
	switch {
	case a.interrupt != "":
		route, body["interrupt"], body["value"] = "answer", a.interrupt, a.text
	case a.op == "update":
		for field, value := range parseJSON(t, a.text).(fields) {
			body["field"], body["value"] = field, encode(t, value)
		}
	case a.op == "fork":
		body["to"] = a.forkID()
	}
	got := sendJSON(t, http.MethodPost, f.base+"/ui/api/"+route, body, action{})
	return reply{failure: got.failure, text: got.text, thread: replyIn(got.text).thread} // it never waits
}

func (f inspectorFront) read(t *testing.T, thread string) (int, any) {
	get := func(route string, step int) fields {
		address := fmt.Sprintf("%s/ui/api/%s?id=%s&step=%d", f.base, route, url.QueryEscape(thread), step)
		return parseJSON(t, sendJSON(t, http.MethodGet, address, nil, action{}).text).(fields)
	}
	rows, values := len(get("thread", 0)["rows"].([]any)), fields{}
	for _, field := range get("step", rows-1)["fields"].([]any) {
		shown := field.(fields)
		values[shown["name"].(string)] = parseJSON(t, shown["value"].(fields)["json"].(string))
	}
	return rows, values
}
