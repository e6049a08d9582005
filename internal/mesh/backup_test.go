package mesh

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/audit"
	"github.com/foldgraph/foldgraph/internal/ledger"
	"github.com/foldgraph/foldgraph/internal/memory"
	"github.com/foldgraph/foldgraph/internal/natstest"
	"github.com/foldgraph/foldgraph/internal/ops"
	"github.com/foldgraph/foldgraph/internal/views"
	"github.com/foldgraph/foldgraph/streams"
)

func (w *world) backUp(progress func()) string {
	w.t.Helper()
	dir := filepath.Join(w.t.TempDir(), "backup")
	_, err := w.client.Backup(w.t.Context(), ops.BackupRequest{Dir: dir, Progress: progress})
	w.ok(err)
	return dir
}

// restored returns the world of a new store that has a backup.
func (w *world) restored(dir string, cfg streams.Config) *world {
	w.t.Helper()
	_, err := ops.Restore(w.t.Context(), cfg, ops.BackupRequest{Dir: dir})
	w.ok(err)
	other := &world{t: w.t, cfg: cfg, conn: natstest.Connect(w.t, cfg.URL)}
	other.client, other.js = other.engine(), must(jetstream.New(other.conn))
	return other
}

func (w *world) elsewhere() streams.Config {
	return streams.Config{URL: natstest.NewServer(w.t).URL(), Partitions: 3}
}

func (w *world) askServer(subject string, body []byte, answer any) {
	w.t.Helper()
	reply := must(w.conn.Request(subject, body, time.Minute))
	if strings.Contains(string(reply.Data), `"err_code"`) {
		w.t.Fatalf("%s: %s", subject, reply.Data)
	}
	if answer != nil {
		w.ok(json.Unmarshal(reply.Data, answer))
	}
}

// copyStream copies a user's stream with its consumers, as `nats stream backup` and `restore` do.
func (w *world) copyStream(name string, to *world) {
	var snapshot server.JSApiStreamSnapshotResponse
	var ready server.JSApiStreamRestoreResponse
	chunks := must(w.conn.SubscribeSync(w.conn.NewInbox()))
	take := server.JSApiStreamSnapshotRequest{DeliverSubject: chunks.Subject}
	w.askServer("$JS.API.STREAM.SNAPSHOT."+name, must(json.Marshal(take)), &snapshot)
	put := server.JSApiStreamRestoreRequest{Config: *snapshot.Config, State: *snapshot.State}
	to.askServer("$JS.API.STREAM.RESTORE."+name, must(json.Marshal(put)), &ready)
	for {
		chunk := must(chunks.NextMsg(time.Minute))
		to.askServer(ready.DeliverSubject, chunk.Data, nil)
		if len(chunk.Data) == 0 {
			return
		}
		if chunk.Reply != "" {
			w.ok(chunk.Respond(nil))
		}
	}
}

func (w *world) heads() (heads []views.Summary) {
	for head, err := range w.client.Backend().Store.Heads(w.t.Context()) {
		header := must(events.ParseHeader(must(head, err).Data))
		heads = append(heads, views.Summary{
			Thread: header.Thread, Owner: header.Owner, Graph: header.Graph, Status: header.Status, Step: header.Step,
			Head: events.DigestOf(head.Data),
		})
	}
	slices.SortFunc(heads, func(a, b views.Summary) int { return strings.Compare(a.Thread, b.Thread) })
	return heads
}

func (w *world) verify(request audit.VerifyRequest) *audit.Report {
	w.t.Helper()
	report := must(w.client.Verify(w.t.Context(), ops.VerifyRequest{VerifyRequest: request}))
	if !report.OK {
		w.t.Fatalf("the faults are %+v", report.Faults)
	}
	return report
}

func (w *world) seal(keyFile string) (*ledger.PublicKey, *ledger.Checkpoint) {
	w.t.Helper()
	seal := must(w.client.Seal(w.t.Context(), ops.SealRequest{KeyFile: keyFile}))
	if len(seal.Refused) > 0 {
		w.t.Fatalf("the sealer refuses %+v", seal.Refused)
	}
	return must(ledger.ParsePublicKey(string(must(os.ReadFile(keyFile + ".pub"))))), seal.Checkpoint
}

// family is a graph with a subgraph between two steps. It ends with n at 4.
func family(name, task string) string {
	child := "{name: child, state: {n: {reducer: sum, default: 0}}, nodes: {a: {" + task + `}, b: {script: '{"n": 1}'}},
    edges: [{from: START, to: a}, {from: a, to: b}]}`
	return chain(name, "", "graph: "+child, "")
}

func (w *world) runToEnd(text, thread string) {
	_, err := w.client.Run(w.t.Context(), ops.RunRequest{Graph: w.load(text), Thread: thread, Wait: ops.UntilStopped})
	if err != nil {
		w.t.Error(err)
	}
}

func TestABackupUnderLoadGoesOnOnThreeServers(t *testing.T) {
	w := newWorld(t)
	ctx, keyFile := t.Context(), filepath.Join(t.TempDir(), "seal.key")
	w.createStream(inbound)
	w.deploy(triggered(chain("g", ""), appendEach))
	w.deploy(triggered(family("order", "queue: q"), `name: each, stream: IN, subject: in.run, thread: '"o%d" % message["v"]'`))
	w.detach(w.deploy(chain("waits", "queue: later")), "waiting")
	local := family("local", `script: '{"n": 1}'`)
	w.runToEnd(local, "origin")
	service := w.serve()
	w.work("q", addOne)
	key, early := w.seal(keyFile)
	before := w.heads()

	var sent atomic.Int64
	var load sync.WaitGroup
	var stopped atomic.Bool
	stop := func() { stopped.Store(true); load.Wait() }
	defer stop()
	keepDoing := func(do func(i int)) {
		load.Go(func() {
			// A slow machine reaches this bound, and must then run all of those threads at once on the cluster.
			for i := 0; !stopped.Load() && i < 50; i++ {
				do(i)
				time.Sleep(25 * time.Millisecond)
			}
		})
	}
	keepDoing(func(i int) { w.send(i); sent.Add(1) })
	keepDoing(func(int) { w.seal(keyFile) })
	keepDoing(func(i int) {
		thread := fmt.Sprint("gone", i%2)
		w.runToEnd(local, thread)
		must(w.client.Delete(ctx, ops.DeleteRequest{Thread: thread}))
	})
	keepDoing(func(i int) {
		must(w.client.Fork(ctx, ops.ForkRequest{Thread: "origin", Step: 3, To: fmt.Sprint("fork", i)}))
	})
	var backups []string
	for _, after := range []int64{5, 10, 15} {
		w.eventually("load", func() bool { return sent.Load() >= after })
		backups = append(backups, w.backUp(nil))
	}
	stop()
	w.stop(service)

	for i, dir := range backups[1:] {
		other := w.restored(dir, streams.Config{URL: w.cfg.URL, Namespace: fmt.Sprint("check", i)})
		other.verify(audit.VerifyRequest{Key: key, Checkpoint: early})
	}
	r := w.restored(backups[0], streams.Config{URL: natstest.NewCluster(t).URL(), Replicas: 3, Partitions: 5, Streams: 3})
	r.verify(audit.VerifyRequest{Against: before, Key: key, Checkpoint: early})
	w.copyStream(inbound.Name, r)
	service = r.serve()
	r.work("q", addOne)
	r.work("later", addOne)
	var all []int
	for i := range int(sent.Load()) {
		all = append(all, i)
		r.awaitValue(fmt.Sprint("o", i), "n", "4")
	}
	r.awaitValue("t", "log", asJSON(all))
	r.awaitValue("waiting", "n", "1")
	r.seal(keyFile)
	r.verify(audit.VerifyRequest{Against: before, Key: key, Checkpoint: early, AcceptRestore: true})
	r.settle(service)
	_, notices := r.notices()
	told := map[string]bool{}
	for _, n := range notices {
		if told[n.Thread+n.Run] {
			t.Errorf("a second notice of %s", n.Thread)
		}
		told[n.Thread+n.Run] = true
	}
}

func TestARestoreHasAllThatIsTrue(t *testing.T) {
	w := newWorld(t)
	ctx, store, keyFile := t.Context(), w.client.Backend().Store, filepath.Join(t.TempDir(), "seal.key")
	large := strings.Repeat("x", 1<<20)
	service := w.serve()
	w.runToEnd(chain("g", ""), "told")
	w.detach(w.deploy(chain("waits", "queue: q")), "answered")
	_, task := w.pull("q")
	w.settle(service)
	w.stop(service)
	w.runToEnd(chain("g", ""), "untold")
	must(w.client.Run(ctx, ops.RunRequest{
		Graph: w.load(chain("g", "")), Thread: "large", Input: map[string]any{"log": []any{large}},
	}))
	w.ok(store.PutBlob(ctx, "result", []byte(`{"n": 7}`)))
	w.publish(task.PublishTo, `{"ticket": %q, "update_ref": "result"}`, task.Ticket)
	for _, value := range []string{"first", large} {
		must(w.client.Backend().Memory.Put(ctx, memory.Namespace{"a"}, "k", value, memory.PutOptions{}))
	}
	must(w.client.AddUser(ctx, ops.AddUserRequest{User: ops.User{Name: "bob", Role: "user"}}))
	w.ok(store.SetAside(ctx, streams.Rejection{Kind: "trigger", Reason: "no"}))
	w.ok(store.PutWaiting(ctx, events.KeyOf("soon"), "id", []byte("early")))
	key, sealed := w.seal(keyFile)

	r := w.restored(w.backUp(nil), w.elsewhere())
	for what, read := range map[string]func(w *world, store *streams.Store) any{
		"heads": func(w *world, _ *streams.Store) any { return w.heads() },
		"users": func(w *world, _ *streams.Store) any { return must(w.client.Users(ctx, ops.Caller{})) },
		"memory": func(w *world, _ *streams.Store) any {
			return must(w.client.Backend().Memory.Get(ctx, memory.Namespace{"a"}, "k"))
		},
		"export": func(w *world, _ *streams.Store) any {
			var export strings.Builder
			must(w.client.Export(ctx, ops.ThreadRequest{Thread: "answered"}, &export))
			return export.String()
		},
		"deployed": func(_ *world, s *streams.Store) any { return must(s.Current(ctx, "waits")).StoredAt.UnixNano() },
		"rejected": func(_ *world, s *streams.Store) any { return must(s.Rejections(ctx, "")) },
		"waiting":  func(_ *world, s *streams.Store) any { return must(s.NextWaiting(ctx, events.KeyOf("soon"), 0)).Data },
	} {
		if got, want := asJSON(read(r, r.client.Backend().Store)), asJSON(read(w, store)); got != want {
			t.Errorf("%s: got %.1000s\nwant %.1000s", what, got, want)
		}
	}
	service = r.serve()
	r.awaitValue("answered", "n", "7")
	r.awaitValue("large", "log", asJSON([]string{large}))
	r.settle(service)
	_, notices := r.notices()
	var told []string
	for _, n := range notices {
		told = append(told, n.Thread)
	}
	slices.Sort(told)
	r.equal(told, `["answered","large","untold"]`)
	if _, now := r.seal(keyFile); now.Origin != sealed.Origin {
		t.Errorf("the ledger does not go on from %v: %v", sealed, now)
	}
	r.verify(audit.VerifyRequest{Key: key, Checkpoint: sealed})
}

func TestATriggerGoesOnAfterARestore(t *testing.T) {
	for name, test := range map[string]struct {
		before []int // what it has had at the backup
		isNew  bool  // the stream
		want   string
	}{
		"on the same stream":       {before: []int{1, 2}, want: "[1,2,3,4]"},
		"before its first message": {want: "[3,4]"},
		"on a new stream":          {before: []int{1, 2}, isNew: true, want: "[1,2,4]"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.createStream(inbound)
			w.send(0) // from before the deployment
			w.deploy(triggered(chain("g", ""), appendEach))
			service := w.serve()
			w.send(test.before...)
			w.eventually("the position", func() bool {
				position := must(w.client.Backend().Store.Position(t.Context(), streams.Trigger{Graph: "g", Name: "each"}))
				return len(test.before) == 0 || int(position.Sequence) == 1+len(test.before)
			})
			dir := w.backUp(nil)
			w.send(3)
			w.awaitValue("t", "log", asJSON(append(test.before, 3)))
			w.stop(service)
			for name := range w.js.StreamNames(t.Context()).Name() {
				if name != inbound.Name || test.isNew {
					w.ok(w.js.DeleteStream(t.Context(), name))
				}
			}

			r := w.restored(dir, streams.Config{URL: w.cfg.URL})
			r.createStream(inbound)
			r.send(4)
			r.serve()
			r.awaitValue("t", "log", test.want)
		})
	}
}

func TestADeletionDuringABackupIsInItWhole(t *testing.T) {
	for name, late := range map[string]bool{"before the thread is read": false, "while it is": true} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			keyFile, local := filepath.Join(t.TempDir(), "seal.key"), family("local", `script: '{"n": 1}'`)
			w.runToEnd(local, "gone")
			w.runToEnd(local, "stays")
			key, sealed := w.seal(keyFile)
			w.runToEnd(local, "gone")
			items := 0
			w.backUp(func() { items++ })
			items = items * 3 / 4 // an event of its second run
			if !late {
				items = 1 // a definition, which follows the cut
			}
			dir := w.backUp(func() {
				if items--; items == 0 {
					must(w.client.Delete(t.Context(), ops.DeleteRequest{Thread: "gone"}))
				}
			})

			r := w.restored(dir, w.elsewhere())
			r.equal(r.heads(), asJSON(w.heads()))
			r.seal(keyFile)
			deletions := r.verify(audit.VerifyRequest{Key: key, Checkpoint: sealed}).Ledger.Deletions
			if len(deletions) != 3 || slices.ContainsFunc(deletions, func(d audit.Deleted) bool { return d.Incomplete }) {
				t.Errorf("the ledger has the deletions %+v", deletions)
			}
			r.equal(len(must(r.client.Backend().Store.Unpurged(t.Context()))), "0")
		})
	}
}

func TestABackupLeavesOutACopyThatHasNotEnded(t *testing.T) {
	w := newWorld(t)
	ctx, store := t.Context(), w.client.Backend().Store
	w.runToEnd(chain("g", ""), "origin")
	heads, source := w.heads(), store.Read(ctx, events.KeyOf("origin"), streams.Query{})
	var dir string
	reads := 0
	w.ok(store.CopyFamily(ctx, events.KeyOf("copy"), func() ([]streams.ThreadCopy, error) {
		root := func(yield func(events.Event, error) bool) {
			if reads++; reads == 2 { // its subgraph is stored by now
				dir = w.backUp(nil)
			}
			source(yield)
		}
		return []streams.ThreadCopy{{Thread: "copy/child", Events: source}, {Thread: "copy", Events: root}}, nil
	}))
	r := w.restored(dir, w.elsewhere())
	r.equal(r.heads(), asJSON(heads))
}

func TestARestoreThatIsCutShortIsNotServedAndCanBeRepeated(t *testing.T) {
	w := newWorld(t)
	must(w.client.Run(t.Context(), ops.RunRequest{
		Graph: w.load(chain("g", "")), Thread: "t", Wait: ops.UntilStopped,
	}))
	items := 0
	dir := w.backUp(func() { items++ })
	for name, cfg := range map[string]streams.Config{"embedded": {Dir: t.TempDir(), LazySync: true}, "server": w.elsewhere()} {
		refused := func(err error, why string) {
			if err == nil || !strings.Contains(err.Error(), why) {
				t.Errorf("%s: got %v, want %q", name, err, why)
			}
		}
		ctx, cancel := context.WithCancel(t.Context())
		left := items
		_, err := ops.Restore(ctx, cfg, ops.BackupRequest{Dir: dir, Progress: func() {
			if left--; left == 0 {
				_, err := ops.Restore(ctx, cfg, ops.BackupRequest{Dir: dir})
				refused(err, "another restore")
				cancel()
			}
		}})
		if !errors.Is(err, context.Canceled) {
			t.Fatalf("%s: %v", name, err)
		}
		_, err = ops.Open(t.Context(), ops.Config{Store: cfg})
		refused(err, "has not finished")

		cfg.Partitions, cfg.Streams = 2, 2
		must(ops.Restore(t.Context(), cfg, ops.BackupRequest{Dir: dir}))
		r := &world{t: t, cfg: cfg}
		r.client = r.engine()
		r.equal(r.heads(), asJSON(w.heads()))
		_, err = ops.Restore(t.Context(), cfg, ops.BackupRequest{Dir: dir})
		refused(err, "is not empty")
	}
}
