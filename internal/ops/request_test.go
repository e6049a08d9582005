package ops_test

import (
	"bytes"
	"context"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/foldgraph/foldgraph/graph"
	"github.com/foldgraph/foldgraph/internal/audit"
	"github.com/foldgraph/foldgraph/internal/ops"
)

// ofTheProcess are the methods that set up or describe this process, and act for no caller.
var ofTheProcess = []string{
	"Callback", "ActiveThreads", "Address", "AllowCommands", "Authenticate", "Issuer", "AwaitLoss", "Backend",
	"CleanUp", "Close", "KeepChunks", "Logger", "Observe", "Ping", "Register", "ServiceIsUp", "SetAckWait", "SetAside",
	"Usage", "WaitingForLimits", "Work", "Writable",
}

// fill makes an argument. It gives a request the named fields, and reports whether it had the one called needed.
func fill(ctx context.Context, t reflect.Type, fields map[string]any, needed string) (_ reflect.Value, has bool) {
	value := reflect.New(t).Elem()
	switch t {
	case reflect.TypeFor[context.Context]():
		return reflect.ValueOf(ctx), false
	case reflect.TypeFor[ops.StreamRequest]():
		resume, has := fill(ctx, reflect.TypeFor[ops.ResumeRequest](), fields, needed)
		return reflect.ValueOf(ops.StreamRequest{Resume: new(resume.Interface().(ops.ResumeRequest))}), has
	}
	if t.Kind() != reflect.Struct {
		return value, false
	}
	for name, given := range fields {
		if field := value.FieldByName(name); field.IsValid() && field.Type() == reflect.TypeOf(given) {
			field.Set(reflect.ValueOf(given))
			has = has || name == needed
		}
	}
	return value, has
}

// errorOf finds the error among an operation's results, or the first that its iterator yields.
func errorOf(results []reflect.Value) (canFail bool, err error) {
	for _, result := range results {
		if result.Type() == reflect.TypeFor[error]() {
			err, _ = result.Interface().(error)
			return true, err
		}
		if result.Kind() == reflect.Func && result.Type().CanSeq2() && len(results) == 1 {
			for _, second := range result.Seq2() {
				err, _ = second.Interface().(error)
				break
			}
			return true, err
		}
	}
	return false, nil
}

// callAll calls each operation whose request has the field needed, and wants it to be a wrong call
// that mentions some text. It returns the names of the other methods.
func callAll(r *replicas, fields map[string]any, needed, mentions string) (others []string) {
	engine := reflect.ValueOf(r.engines[0])
	for i := range engine.NumMethod() {
		name, method := engine.Type().Method(i).Name, engine.Method(i)
		var arguments []reflect.Value
		takes := false
		for parameter := range method.Type().Ins() {
			argument, has := fill(r.Context(), parameter, fields, needed)
			arguments, takes = append(arguments, argument), takes || has
		}
		if !takes {
			others = append(others, name)
			continue
		}
		results := method.Call(arguments)
		canFail, err := errorOf(results)
		if len(results) == 2 && err != nil && !results[0].IsZero() {
			r.Errorf("%s gave a value beside its error", name)
		}
		if canFail && (ops.Code(err) != ops.WrongCall || !strings.Contains(err.Error(), mentions)) {
			r.Errorf("%s gave %v, want a wrong call that mentions %q", name, err, mentions)
		}
	}
	return others
}

func TestEveryOperationChecksItsCaller(t *testing.T) {
	r := newReplicas(t)
	r.enqueue("t", "running")
	fields := map[string]any{
		"Actor": strings.Repeat("x", 5000), "Thread": "t", "To": "u", "Graph": r.graph, "File": new(audit.File),
	}
	for _, name := range callAll(r, fields, "Actor", "the actor has 5000 bytes") {
		if !slices.Contains(ofTheProcess, name) {
			t.Errorf("the request of %s does not say who asks", name)
		}
	}
}

func TestEveryOperationRefusesAThreadOfAnotherGraph(t *testing.T) {
	r := newReplicas(t)
	r.enqueue("t", "running")
	callAll(r, map[string]any{"Thread": "t", "To": "u", "OfGraph": "other"}, "OfGraph", `belongs to the graph "hold"`)

	other, err := graph.Parse("other.yaml", []byte("{name: other, nodes: {a: {signal: go}}, edges: [{from: START, to: a}]}"))
	r.must(err)
	_, runErr := r.engines[0].Run(t.Context(), ops.RunRequest{Graph: other, Thread: "t"})
	_, migrateErr := r.engines[0].Migrate(t.Context(), ops.MigrateRequest{Graph: other, Thread: "t"})
	if ops.Code(runErr) != ops.WrongCall || ops.Code(migrateErr) != ops.WrongCall {
		t.Errorf("a run gave %v, and a migration %v", runErr, migrateErr)
	}
}

func TestAnEngineOnAFileRefusesWhatNeedsAStore(t *testing.T) {
	r := newReplicas(t)
	r.enqueue("t", "running")
	var export bytes.Buffer
	_, err := r.engines[0].Export(t.Context(), ops.ThreadRequest{Thread: "t"}, &export)
	r.must(err)
	file, err := audit.ReadFile("t.jsonl", &export)
	r.must(err)

	fields := map[string]any{"Actor": "alice", "Thread": "t", "To": "u", "Graph": r.graph, "File": file}
	needArguments := []string{"Export", "ExportSelection", "Evidence", "Timeline", "Try", "EventPage"} // beyond their requests
	needStore := []string{"Watch", "Stream", "Item", "PutItem", "Deployments", "Rejections", "Users", "Run", "Delete"}
	engine := reflect.ValueOf(ops.OnFile(file))
	for i := range engine.NumMethod() {
		name, method := engine.Type().Method(i).Name, engine.Method(i)
		if slices.Contains(ofTheProcess, name) || slices.Contains(needArguments, name) {
			continue
		}
		var arguments []reflect.Value
		for parameter := range method.Type().Ins() {
			argument, _ := fill(t.Context(), parameter, fields, "")
			arguments = append(arguments, argument)
		}
		_, err := errorOf(method.Call(arguments)) // none may panic
		refused := ops.Code(err) == ops.Refused || ops.Code(err) == ops.ReadOnly
		if slices.Contains(needStore, name) && !refused {
			t.Errorf("%s gave %v, want a refusal", name, err)
		}
	}
}

// The import table cannot see this, since a field is reached without an import, and the commands name a store.
func TestNoFrontTakesTheBackend(t *testing.T) {
	reachesStore := regexp.MustCompile(`\.Backend\(\)|\bstreams\.(Open|Store)\b`)
	fronts := []string{".", "cmd/engine", "cmd/replay", "internal/cli", "internal/natsapi", "internal/httpapi", "internal/inspector"}
	for _, front := range fronts {
		files, err := filepath.Glob(filepath.Join("../..", front, "*.go"))
		if err != nil || len(files) == 0 {
			t.Fatalf("%s has no source: %v", front, err)
		}
		for _, file := range files {
			source, err := os.ReadFile(file)
			if err != nil {
				t.Fatal(err)
			}
			if !strings.HasSuffix(file, "_test.go") && reachesStore.Match(source) {
				t.Errorf("%s reaches past the operations; add one for what it needs", file)
			}
		}
	}
}
