package conformance

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/fold"
	"github.com/foldgraph/foldgraph/graph"
	"github.com/foldgraph/foldgraph/internal/history"
	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
	"github.com/foldgraph/foldgraph/internal/ops"
	"github.com/foldgraph/foldgraph/streams"
)

type recordedCase struct {
	Name      string           `json:"name"`
	Graph     jsontext.Value   `json:"graph"`
	Steps     []step           `json:"steps"`
	Histories map[string][]any `json:"histories"`
}

type step struct {
	Op        string          `json:"op"`
	Thread    string          `json:"thread"`
	Input     map[string]any  `json:"input"`
	Value     events.Optional `json:"value"`
	Interrupt *int            `json:"interrupt"`
	Values    map[string]any  `json:"values"`
	AsNode    string          `json:"as_node"`
	Step      int             `json:"step"`
	To        string          `json:"to"`
	Want      struct {
		events.Checkpoint
		Exit       int                `json:"exit"`
		Status     events.Status      `json:"status"`
		Error      events.Code        `json:"error"`
		Interrupts []events.Interrupt `json:"interrupts"`
		Mentions   []string           `json:"mentions"`
	} `json:"want"`
}

func TestRecordedCases(t *testing.T) {
	for _, file := range []string{"testdata/named.jsonl", "testdata/generated.jsonl"} {
		data, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		for line := range bytes.Lines(data) {
			var c recordedCase
			if err := events.Unmarshal(line, &c); err != nil {
				t.Fatal(err)
			}
			t.Run(c.Name, func(t *testing.T) {
				t.Parallel()
				engine, err := ops.Open(t.Context(), ops.Config{Store: streams.Config{Dir: t.TempDir(), LazySync: true}})
				if err != nil {
					t.Fatal(err)
				}
				t.Cleanup(func() { _ = engine.Close() })
				(&player{T: t, engine: engine, recordedCase: c, asked: map[string][]events.Interrupt{}}).play()
			})
		}
	}
}

// player takes one case through the operations that the commands call.
type player struct {
	*testing.T
	recordedCase
	engine *ops.Engine
	asked  map[string][]events.Interrupt // in each thread's last result
}

func (p *player) play() {
	for i, s := range p.Steps {
		outcome, err := p.take(s)
		p.check(fmt.Sprintf("step %d (%s %s)", i, s.Op, s.Thread), s, outcome, err)
	}
	for thread, want := range p.Histories {
		p.same("history of "+thread, want, p.auditedHistory(thread))
	}
}

func (p *player) take(s step) (*ops.Outcome, error) {
	ctx, thread := p.Context(), s.Thread
	switch s.Op {
	case "run":
		g, err := graph.Parse("graph.json", p.Graph)
		if err != nil {
			return nil, refusal.WrongCall("%w", err)
		}
		return p.engine.Run(ctx, ops.RunRequest{Graph: g, Thread: thread, Input: s.Input, Wait: ops.UntilStopped})
	case "resume":
		request := ops.ResumeRequest{Thread: thread, Wait: ops.UntilStopped}
		if s.Value.Present {
			request.Answers = []events.Answer{{Value: s.Value.Value}}
		}
		if s.Interrupt != nil {
			request.Answers[0].Interrupt = p.asked[thread][*s.Interrupt].ID
		}
		return p.engine.Resume(ctx, request)
	case "update":
		return p.engine.Update(ctx, ops.UpdateRequest{Thread: thread, Values: s.Values, AsNode: s.AsNode})
	case "fork":
		return p.engine.Fork(ctx, ops.ForkRequest{Thread: thread, Step: s.Step, To: s.To})
	case "rewind":
		return p.engine.Rewind(ctx, ops.StepRequest{Thread: thread, Step: s.Step})
	}
	return nil, fmt.Errorf("unknown op %q", s.Op)
}

func (p *player) check(what string, s step, got *ops.Outcome, err error) {
	want := s.Want
	if errors.Is(err, fold.ErrWrongCall) != (want.Exit == 2) || err != nil && want.Exit != 2 {
		p.Fatalf("%s: want exit status %d, got the error %v", what, want.Exit, err)
	}
	said := fmt.Sprint(err)
	if err == nil {
		var code events.Code
		if got.Error != nil {
			code, said = got.Error.Code, got.Error.Message
		}
		if got.Status != want.Status || code != want.Error {
			p.Fatalf("%s: want %s %s, got %s %s (%s)", what, want.Status, want.Error, got.Status, code, said)
		}
		p.same(what, checkpointValue(want.Checkpoint), checkpointValue(got.Checkpoint))
		p.same(what+": interrupts", interruptsValue(want.Interrupts), interruptsValue(got.Interrupts))
		p.asked[got.Thread] = got.Interrupts
	}
	for _, word := range want.Mentions {
		if !strings.Contains(said, word) {
			p.Errorf("%s: the error should mention %q, got %q", what, word, said)
		}
	}
}

// auditedHistory replays the thread from the log alone, with every check on.
func (p *player) auditedHistory(thread string) []any {
	reader := history.NewReader(p.engine.Backend().Store)
	replayed := reader.Blank(events.KeyOf(thread))
	replayed.Audit = true
	checkpoints := []any{}
	err := reader.CatchUp(p.Context(), replayed, func(event events.Event) {
		if !event.Write && replayed.Record().Type == events.TypeBarrier {
			checkpoints = append(checkpoints, checkpointValue(replayed.Checkpoint().Whole()))
		}
	})
	if err != nil {
		p.Fatalf("replaying %s: %v", thread, err)
	}
	return checkpoints
}

func checkpointValue(c events.Checkpoint) any {
	next := []any{}
	for _, node := range c.Next {
		next = append(next, node)
	}
	return map[string]any{"step": int64(c.Step), "values": c.Values, "next": next}
}

func interruptsValue(interrupts []events.Interrupt) any {
	values := []any{}
	for _, interrupt := range interrupts {
		values = append(values, []any{interrupt.Node, interrupt.Value})
	}
	return values
}

func (p *player) same(what string, want, got any) {
	if !matches(want, got) {
		wantText, _ := events.Marshal(want)
		gotText, _ := events.Marshal(got)
		p.Fatalf("%s:\nwant %s\n got %s", what, wantText, gotText)
	}
}

func matches(want, got any) bool {
	if order, numbers := events.CompareNumbers(want, got); numbers {
		return order == 0
	}
	switch want := want.(type) {
	case []any:
		got, ok := got.([]any)
		return ok && slices.EqualFunc(want, got, matches)
	case map[string]any:
		got, ok := got.(map[string]any)
		return ok && maps.EqualFunc(want, got, matches)
	case string:
		got, ok := got.(string)
		return ok && (got == want || want == "<any id>" && got != "")
	}
	return events.Equal(want, got)
}
