package frozen

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/audit"
	"github.com/foldgraph/foldgraph/internal/index/sqlite"
	"github.com/foldgraph/foldgraph/internal/leaf/sshsign"
	"github.com/foldgraph/foldgraph/internal/ledger"
	"github.com/foldgraph/foldgraph/internal/memory"
	"github.com/foldgraph/foldgraph/internal/ops"
	"github.com/foldgraph/foldgraph/internal/views"
	"github.com/foldgraph/foldgraph/streams"
)

// The archive has a sealed store that a fold service left, its backup and its exports. Each of its timers is
// either past or a century away. The store was itself restored once, so its ledger has two origins.
//
// heads.json, threads.json and checkpoint.txt have what the commands printed, and graphs has the definitions.
// The files named test-* have keys and tokens that were made for this store alone.
const (
	format2Archive = "testdata/format-2.zip"
	format2Digest  = "e72168a7a5be994c1eea2864f2b29f23e2552e4e1c283be06a3684ade56ce569"
)

func openFormat2(t *testing.T, store string) *ops.Engine {
	callbacks := ops.CallbackConfig{PublicURL: "https://flows.example.com"}
	return openWith(t, store, ops.Config{Index: sqlite.Opener(sqlite.Options{}), Callbacks: callbacks})
}

func TestTheStoreOfFormat2(t *testing.T) {
	dir := extract(t, format2Archive, format2Digest)
	checkFormat2(t, openFormat2(t, filepath.Join(dir, "store")), dir)
}

func TestTheBackupOfFormat2(t *testing.T) {
	dir := extract(t, format2Archive, format2Digest)
	restored := streams.Config{Dir: t.TempDir(), LazySync: true, Streams: 3}
	must(ops.Restore(t.Context(), restored, ops.BackupRequest{Dir: filepath.Join(dir, "backup")}))(t)

	// A user's own streams are no part of a backup. Every message of a new one is new to the triggers.
	engine := openFormat2(t, restored.Dir)
	own := open(t, filepath.Join(dir, "store")).Backend().Store.JetStream()
	orders := must(own.Stream(t.Context(), "ORDERS"))(t).CachedInfo().Config
	must(engine.Backend().Store.JetStream().CreateStream(t.Context(), orders))(t)
	checkFormat2(t, engine, dir)
}

func TestTheExportsOfFormat2(t *testing.T) {
	t.Parallel()
	dir := extract(t, format2Archive, format2Digest)
	read := func(name string) *audit.File {
		file := must(audit.ReadFile(name, strings.NewReader(readFile(t, dir, name))))(t)
		t.Cleanup(func() { _ = file.Close() })
		return file
	}
	selection := read("exports/all.jsonl")
	sourcePrintsAsItDid(t, selection, dir)
	// Its proofs are of both origins, so no one checkpoint fits them all.
	key := must(ledger.ParsePublicKey(readFile(t, dir, "test-seal.key.pub")))(t)
	report := must(audit.Verify(t.Context(), selection, audit.VerifyRequest{Key: key}))(t)
	if !report.OK || report.Sealed != report.Threads {
		t.Errorf("the report is %s", text(t, report))
	}
	signed := read("exports/signed.jsonl")
	verifiesAsSealed(t, signed, dir)

	engine := open(t, t.TempDir())
	must(engine.Import(t.Context(), ops.ImportRequest{File: signed}))(t)
	serve(t, engine, nil)
	endingOf("signed answer").reach(t, engine)
}

func checkFormat2(t *testing.T, engine *ops.Engine, dir string) {
	store, heads := engine.Backend().Store, readHeads(t, dir)
	holdsWhatFormat2Adds(t, views.New(store))
	printsAsItDid(t, engine, dir)
	verifiesAgainst(t, engine, heads)
	report := verifiesAsSealed(t, store, dir)
	if l := report.Ledger; len(l.Deletions) != 3 || len(l.Restores) != 1 || len(l.Unsealed) != 0 || report.Overrides != 1 {
		t.Errorf("the report is %s", text(t, report))
	}
	position := must(store.Position(t.Context(), streams.Trigger{Graph: "triggered", Name: "created"}))(t)
	if position.Sequence != 4 || position.Begun.Sequence != 4 {
		t.Errorf("the trigger is at %+v", position)
	}
	keepsTheTrailOfTheErased(t, engine)
	answersSQL(t, engine)
	knowsItsUsers(t, engine, dir)
	remembersInFormat2(t, engine.Backend().Memory)

	finishesFormat2(t, engine, dir)
	must(engine.Seal(t.Context(), ops.SealRequest{KeyFile: filepath.Join(dir, "test-seal.key")}))(t)
	verifiesAgainst(t, engine, heads)
	if l := verifiesAsSealed(t, store, dir).Ledger; l.Checkpoint.Size <= l.Against.Size || l.RestoredSince {
		t.Errorf("the ledger went from %s to %s", l.Against, l.Checkpoint)
	}
}

// verifiesAsSealed checks a store or an export against what an auditor has kept.
func verifiesAsSealed(t *testing.T, source views.Source, dir string) *audit.Report {
	t.Helper()
	report := must(audit.Verify(t.Context(), source, audit.VerifyRequest{
		Key:        must(ledger.ParsePublicKey(readFile(t, dir, "test-seal.key.pub")))(t),
		Checkpoint: must(ledger.ParseCheckpoint(readFile(t, dir, "checkpoint.txt")))(t),
		Signers:    must(sshsign.ParseSigners(readFile(t, dir, "allowed_signers")))(t),
	}))(t)
	if !report.OK || report.Sealed == 0 || report.Signed != 1 {
		t.Fatalf("the report is %s", text(t, report))
	}
	return report
}

// holdsWhatFormat2Adds encodes each event again, so it also fails if a key is no longer decoded.
func holdsWhatFormat2Adds(t *testing.T, log *views.Log) {
	missing := []string{`"type":"race"`, `"type":"undo"`, `"type":"label"`, `"type":"handback"`, `"source":"undo"`}
	for key := range strings.FieldsSeq(`
		grade groups role override user unused abandons undoing begun webhook relayed won abandoned tolerated
		rollback stop_only not_before stored callback held sent asked_approval source_keys erased residue reused
		signature inherits kept owes undoes renames calls caller tool result usage requested offers recalled not
		tracestate`) {
		missing = append(missing, `"`+key+`":`)
	}
	for event, err := range log.Events(t.Context(), views.EventQuery{}) {
		event = must(event, err)(t)
		encoded := text(t, []any{event.Record, event.Output})
		missing = slices.DeleteFunc(missing, func(wanted string) bool { return strings.Contains(encoded, wanted) })
	}
	if len(missing) > 0 {
		t.Errorf("no event was read with %s", missing)
	}
}

func keepsTheTrailOfTheErased(t *testing.T, engine *ops.Engine) {
	trail := text(t, must(engine.Trail(t.Context(), ops.ThreadRequest{Thread: "erased"}))(t))
	for _, kept := range []string{`"actor":"eve"`, `"node":"ask"`, `"reason":"asked to be forgotten"`, `"erased":true`} {
		if !strings.Contains(trail, kept) {
			t.Errorf("the trail lacks %s: %s", kept, trail)
		}
	}
}

func answersSQL(t *testing.T, engine *ops.Engine) {
	for statement, want := range map[string]string{
		"SELECT count(*) FROM threads WHERE damage IS NOT NULL":                   `[[0]]`,
		"SELECT thread FROM threads WHERE state->>'amount' = 4000":                `[["overridden"]]`,
		"SELECT user_name, metadata->>'title' FROM threads WHERE graph = 'notes'": `[["ann","Notes"]]`,
		"SELECT sum(input_tokens) FROM tasks WHERE thread = 'tool call'":          `[[200]]`,
		"SELECT thread, name FROM waits WHERE kind = 'limit'":                     `[["waiting for a limit","vendor"]]`,
		"SELECT actor, grade FROM decisions WHERE thread = 'one of two answers'":  `[["bob","authenticated"]]`,
	} {
		if got := text(t, must(engine.SQL(t.Context(), ops.SQLRequest{Statement: statement}))(t).Rows); got != want {
			t.Errorf("%s: got %s, want %s", statement, got, want)
		}
	}
}

func knowsItsUsers(t *testing.T, engine *ops.Engine, dir string) {
	tokens := readJSON[map[string]string](t, dir, "test-tokens.json")
	if bob := must(engine.Authenticate(t.Context(), tokens["bob"]))(t); !slices.Equal(bob.Groups, []string{"credit"}) {
		t.Errorf("bob is %+v", bob.User)
	}
	if ann := must(engine.Authenticate(t.Context(), tokens["ann"]))(t); !slices.Equal(ann.Graphs, []string{"notes"}) {
		t.Errorf("ann is %+v", ann.User)
	}
	if _, err := engine.Authenticate(t.Context(), tokens["dan"]); err == nil {
		t.Error("the token of a removed user is taken")
	}
}

func remembersInFormat2(t *testing.T, items *memory.Memory) {
	shop := memory.Namespace{"shop"}
	if item := must(items.Get(t.Context(), shop, "again"))(t); text(t, item.Value) != "2" || item.Revision != 3 {
		t.Errorf("the item that was put after its deletion is %+v", item)
	}
	if large := must(items.Get(t.Context(), shop, "large"))(t); events.JSONSize(large.Value) != 70_002 {
		t.Errorf("the large item has %d bytes", events.JSONSize(large.Value))
	}
	for _, gone := range []string{"gone", "expired"} {
		if item, err := items.Get(t.Context(), shop, gone); err == nil {
			t.Errorf("got %+v", item)
		}
	}
	query := memory.Query{Vector: []float32{0, 1}, Model: "toy", Limit: 1}
	found := must(items.Search(t.Context(), memory.Namespace{"places"}, query))(t)
	if len(found.Items) != 1 || found.Items[0].Key != "north" {
		t.Errorf("the search found %+v", found)
	}
}
