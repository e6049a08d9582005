package audit_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/audit"
	"github.com/foldgraph/foldgraph/internal/logtest"
	"github.com/foldgraph/foldgraph/internal/ops"
	"github.com/foldgraph/foldgraph/internal/views"
	"github.com/foldgraph/foldgraph/streams"
)

func TestAnImportedThreadIsTheSameAndGoesOn(t *testing.T) {
	t.Parallel()
	from, to := logtest.New(t), logtest.New(t)
	want := from.Run(logtest.Nested, "t", `{}`)
	file := must(readFile(from.Export("t")))(t)
	wantJSON(t, must(to.Engine.Import(t.Context(), ops.ImportRequest{File: file}))(t), encoded(t, want))
	wantSound(t, to.Verify(audit.VerifyRequest{Against: from.Heads()}))
	wantSameEvents(t, to.Stored("t"), from.Stored("t"))
	if _, err := to.Engine.Import(t.Context(), ops.ImportRequest{File: file}); !errors.Is(err, ops.ErrExists) {
		t.Fatalf("a second import: %v", err)
	}
	if result := to.Resume("t", true); result.Status != events.Done || result.Values["verdict"] != true {
		t.Fatalf("got %+v", result)
	}

	to.Delete("t")
	wantJSON(t, must(to.Engine.Import(t.Context(), ops.ImportRequest{File: file}))(t), encoded(t, want))
	wantSound(t, to.Verify(audit.VerifyRequest{Against: from.Heads()}))
	wantSameEvents(t, all(t, must(readFile(to.Export("t")))(t).Read(t.Context(), events.KeyOf("t"), streams.Query{})),
		from.Stored("t"))
}

func TestEventsSayWhoImportedAThread(t *testing.T) {
	t.Parallel()
	from, to := logtest.New(t), logtest.New(t)
	from.Run(logtest.Nested, "t", `{}`)
	file := must(readFile(from.Export("t")))(t)
	by := ops.Caller{Actor: "用户 1", Reason: " a restore\r\nNats-Sequence: 1"}
	must(to.Engine.Import(t.Context(), ops.ImportRequest{Caller: by, File: file}))(t)
	to.Resume("t", true)
	var noted []events.Digest
	for _, event := range all(t, to.Events(t.Context(), views.EventQuery{})) {
		if note, imported := event.Object()["imported"].(map[string]any); imported {
			if noted = append(noted, event.Digest); note["actor"] != by.Actor || note["reason"] != by.Reason ||
				note["time"] == nil {
				t.Errorf("got %v", note)
			}
		}
	}
	child := logtest.Result(t, file, firstSubgraph(t, from, "t"))
	wantJSON(t, noted, encoded(t, []events.Digest{child.Head, logtest.Result(t, file, "t").Head}))
}

func TestAnImportFinishesOneThatWasKilled(t *testing.T) {
	t.Parallel()
	from, to := logtest.New(t), logtest.New(t)
	from.Run(logtest.Nested, "t", `{}`)
	file := must(readFile(from.Export("t")))(t)
	child := firstSubgraph(t, from, "t")
	must(to.Engine.Import(t.Context(), ops.ImportRequest{File: must(readFile(from.Export(child)))(t)}))(t)
	must(to.Engine.Import(t.Context(), ops.ImportRequest{File: file}))(t)
	wantSound(t, to.Verify(audit.VerifyRequest{Against: from.Heads()}))
}

func TestADamagedFileImportsNothing(t *testing.T) {
	t.Parallel()
	lines, to := exportedLines(t), logtest.New(t)
	version := parse(t, logtest.Report).Version
	for _, text := range []string{
		withLine(lines, 8, "ok:a", "ok:x"),
		withLine(lines, 3, "\n", "\n"+strings.Replace(lines[3], version, "0123", 1)),
	} {
		_, err := to.Engine.Import(t.Context(), ops.ImportRequest{File: must(readFile(text))(t)})
		wantError(t, err, "t.jsonl is damaged")
	}
	left := all(t, to.Store.Tail(t.Context(), streams.TailQuery{}))
	if _, err := to.Store.Definition(t.Context(), version); len(left) > 0 || !errors.Is(err, streams.ErrNotFound) {
		t.Fatalf("the store has %v, and the definition: %v", left, err)
	}
}

func TestAnImportThatFailsHalfWayRemovesItsSubgraphs(t *testing.T) {
	t.Parallel()
	from, to := logtest.New(t), logtest.New(t)
	ctx := t.Context()
	from.Run(logtest.Nested, "t", `{}`)
	text := from.Export("t")
	must(to.Engine.Import(ctx, ops.ImportRequest{File: must(readFile(text))(t)}))(t)
	to.Delete("t")
	tombstones := all(t, to.Threads(ctx, views.Filter{Status: events.Deleted}))

	// The stream takes the subgraph's events, and refuses one of its owner's.
	from.Publish("t", strings.Repeat("x", 20000))
	config := must(to.Store.JetStream().Stream(ctx, "FG_EVENTS"))(t).CachedInfo().Config
	config.MaxMsgSize = 10000
	must(to.Store.JetStream().UpdateStream(ctx, config))(t)
	for _, owner := range []string{"t", "fresh"} {
		if owner != "t" {
			from.Run(logtest.Nested, owner, `{}`)
			from.Publish(owner, strings.Repeat("x", 20000))
		}
		_, err := to.Engine.Import(ctx, ops.ImportRequest{File: must(readFile(from.Export(owner)))(t)})
		wantError(t, err, fmt.Sprintf("importing the thread %q", owner))
		wantJSON(t, all(t, to.Threads(ctx, views.Filter{Status: events.Deleted})), encoded(t, tombstones))
		if left := all(t, to.Source().Tail(ctx, streams.TailQuery{})); len(left) != 2 {
			t.Fatalf("want only the two tombstones, got %d events", len(left))
		}
	}
}
