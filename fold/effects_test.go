package fold_test

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/fold"
)

var rewrite = flag.Bool("rewrite", false, "rewrite the effects in testdata/effects; review the diff")

// A story is a graph, a line of dashes, and commands. The indented lines under a command are its effects.
func TestEffectsOfStories(t *testing.T) {
	seen := map[events.RecordType]bool{}
	paths, _ := filepath.Glob("testdata/effects/*.txt")
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			data, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			want := strings.ReplaceAll(string(data), "\r\n", "\n")
			got := tellStory(t, want, seen)
			if *rewrite {
				want = got
				if err := os.WriteFile(path, []byte(got), 0o644); err != nil {
					t.Fatal(err)
				}
			}
			if got != want {
				t.Errorf("the effects differ (go test ./fold -run Stories -rewrite):\n%s", got)
			}
		})
	}
	for _, kind := range events.RecordTypes {
		if !seen[kind] {
			t.Errorf("no story in testdata/effects has a %s record with effects", kind)
		}
	}
}

// tellStory returns the story with the effects that a reader of its log sees.
func tellStory(t *testing.T, story string, seen map[events.RecordType]bool) string {
	yaml, commands, _ := strings.Cut(story, "----\n")
	d := newDriver(t, yaml)
	reader, read := fold.New(d.definition), 0
	reader.Audit = true
	told := yaml + "----\n"
	for line := range strings.Lines(commands) {
		if strings.HasPrefix(line, "  ") {
			continue
		}
		told += line
		d.command(strings.TrimSpace(line))
		for ; read < len(d.log); read++ {
			wasRunning := reader.Header().Status == events.Running
			e, err := reader.Step(events.Decode(d.log[read]))
			if err != nil {
				t.Fatal(err)
			}
			if isRunning := reader.Header().Status == events.Running; isRunning != wasRunning && len(e.Runs) == 0 {
				t.Errorf("a %s record starts or stops a run, and its effects do not say so", e.Record.Type)
			}
			effects := describeEffects(e)
			if e.Record != nil && effects != "" {
				seen[e.Record.Type] = true
			}
			told += effects
		}
	}
	d.checkReplay()
	return told
}

func (d *driver) command(line string) {
	verb, rest, _ := strings.Cut(line, " ")
	name, argument, _ := strings.Cut(rest, " ")
	run := &events.Run{ID: name, Version: d.graph.Version}
	switch verb {
	case "", "#":
	case "create":
		d.commit(d.thread.Create(d.stamp(), nil))
	case "start":
		run.Input = object(argument)
		d.commit(d.thread.Start(d.stamp(), run))
	case "enqueue":
		run.Input = object(argument)
		d.commit(d.thread.Enqueue(d.stamp(), run))
	case "dequeue":
		d.commit(d.thread.Dequeue(d.stamp(), name))
	case "write":
		name, nth, _ := strings.Cut(name, "+") // "a+1" is the second task of a
		offset, _ := strconv.Atoi(nth)
		at := offset + slices.IndexFunc(d.thread.Tasks(), func(task fold.TaskStatus) bool { return task.Node.Name == name })
		d.write(fmt.Sprintf(`{"ticket": %q, %s`, d.thread.Tasks()[at].Ticket, argument[1:]))
	case "raw":
		d.write(rest)
	case "decide":
		d.decide()
	case "wait":
		span, _ := time.ParseDuration(name)
		d.now = d.now.Add(span)
	case "resume":
		d.commit(d.thread.Resume(d.stamp(), nil, nil))
	case "answer":
		d.commit(d.thread.Resume(d.stamp(), []events.Answer{{Value: name}}, nil))
	case "ballot":
		d.commit(d.ballot(name, argument))
	case "override":
		d.commit(d.thread.Update(d.overriding(), object(rest), "", nil))
	case "signal":
		d.commit(d.thread.Signal(d.stamp(), events.Signal{Name: name, Value: argument}))
	case "cancel":
		d.commit(d.thread.Cancel(d.stamp()))
	case "undo":
		d.commit(d.thread.CancelAndUndo(d.stamp()))
	case "give-up":
		d.commit(d.thread.CancelWithoutUndo(d.stamp()))
	case "runner":
		stamp := d.stamp()
		stamp.Runner = name
		d.commit(d.thread.Claim(stamp))
	case "claim":
		d.commit(d.thread.Claim(d.stamp()))
	case "update":
		d.commit(d.thread.Update(d.stamp(), object(rest), "", nil))
	case "label":
		d.commit(d.thread.Label(d.stamp(), object(rest)))
	case "keep":
		d.commit(d.thread.Edit(d.stamp(), fold.Edit{Values: object(rest), Keep: true}, nil))
	case "goto":
		d.commit(d.thread.Edit(d.stamp(), fold.Edit{Goto: events.Targets{{Node: name}}}, nil))
	case "start-over":
		d.commit(d.thread.RewindToStart(d.stamp()))
	case "delay":
		span, _ := time.ParseDuration(argument)
		run.Input, run.NotBefore = map[string]any{}, d.now.Add(span)
		d.commit(d.thread.Enqueue(d.stamp(), run))
	case "fork":
		stamp := d.stamp()
		stamp.Thread = name
		d.commit(d.thread.Fork(stamp))
	case "delete":
		d.commit(d.thread.Delete(d.stamp()))
	default:
		d.Fatalf("%q is not a command", verb)
	}
}

func describeEffects(e fold.Effects) string {
	var lines strings.Builder
	say := func(words ...any) {
		fmt.Fprintln(&lines, " ", strings.Join(strings.Fields(fmt.Sprintln(words...)), " "))
	}
	if w := e.Write; w != nil {
		if w.Why != nil {
			say("write", w.Verdict, w.Why)
		} else {
			say("write", w.Verdict)
		}
		return lines.String()
	}
	if d := e.Decision; d.Kind != "" {
		say("decision", d.Kind, fmt.Sprintf("%q by %q", d.Text, d.Actor), when(d.Override, "as an override"))
	}
	for _, a := range e.Answered {
		say("answered", a.Question.Node, text(a.Question.Value), "with", text(a.Value), "by", a.Actor)
	}
	for _, a := range e.Won {
		say("won", a.Node.Name)
	}
	for _, a := range e.Ended {
		say("ended", a.Node.Name, a.Number, a.Outcome, when(a.ForGood, "for good"), "after", a.Ended.Std().Sub(a.Began.Std()))
	}
	for _, q := range e.Asked {
		say("asked", q.Node, text(q.Value))
	}
	if c := e.Checkpoint; c != nil {
		say("checkpoint", c.Record.Step)
		for _, name := range c.Written() {
			for _, w := range c.WritesTo(name) {
				say("wrote", name, text(w.Value), "by", fmt.Sprintf("%q", w.By.Node), when(w.Overwrite, "overwrite"))
			}
		}
	}
	for _, c := range e.Runs {
		say("run", c.Run, c.Event, c.Status, when(c.Call != c.Run, "in a later call"),
			when(c.Breakpoint, "at a breakpoint"), when(c.WasIdle, "while idle"))
	}
	for _, a := range e.Started {
		say("started", a.Node.Name, a.Number, "for step", a.Step)
		if _, input := a.Given(); a.Undoes != nil {
			say("undoing", a.Undoes, "with", text(input))
		}
	}
	for _, child := range e.Children {
		say("child", child.Node)
	}
	for _, signal := range e.Unused {
		say("unused", signal.Name)
	}
	return lines.String()
}

func when(condition bool, words string) string {
	if condition {
		return words
	}
	return ""
}
