package mesh

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/memory"
	"github.com/foldgraph/foldgraph/internal/ops"
	"github.com/foldgraph/foldgraph/streams"
)

// streamBackup is JetStream's own snapshot of a stream, as `nats stream backup` takes it.
type streamBackup struct {
	server.JSApiStreamSnapshotResponse
	chunks [][]byte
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

func (w *world) backUp(stream string) (b streamBackup) {
	chunks := must(w.conn.SubscribeSync(w.conn.NewInbox()))
	w.askServer("$JS.API.STREAM.SNAPSHOT."+stream, must(json.Marshal(server.JSApiStreamSnapshotRequest{DeliverSubject: chunks.Subject})), &b)
	for {
		chunk := must(chunks.NextMsg(time.Minute))
		if b.chunks = append(b.chunks, chunk.Data); len(chunk.Data) == 0 {
			return b
		}
		if chunk.Reply != "" {
			w.ok(chunk.Respond(nil))
		}
	}
}

func (w *world) restore(b streamBackup) {
	var ready server.JSApiStreamRestoreResponse
	w.askServer("$JS.API.STREAM.RESTORE."+b.Config.Name, must(json.Marshal(server.JSApiStreamRestoreRequest{Config: *b.Config, State: *b.State})), &ready)
	for _, chunk := range b.chunks {
		w.askServer(ready.DeliverSubject, chunk, nil)
	}
}

// A trigger takes a message after each stream is copied, so only the right order loses none.
func TestTheDocumentedBackupOfARunningStore(t *testing.T) {
	w := newWorld(t)
	order := regexp.MustCompile(`for stream in ([A-Z_ ]+);`).FindSubmatch(must(os.ReadFile("../../docs/auditing.md")))
	w.createStream(inbound)
	w.deploy(triggered(chain("g", ""), appendEach))
	first := w.serve()
	w.detach(w.deploy(chain("waits", "queue: q")), "waiting")
	must(w.client.Backend().Memory.Put(t.Context(), memory.Namespace{"a"}, "k", "kept", memory.PutOptions{}))
	var sent []int
	sendNext := func() {
		sent = append(sent, len(sent))
		w.send(len(sent) - 1)
		w.eventually("the trigger's position", func() bool {
			return must(w.client.Backend().Store.Position(t.Context(), streams.Trigger{Graph: "g", Name: "each"})).Sequence == uint64(len(sent))
		})
	}
	sendNext()
	must(w.client.AddUser(t.Context(), ops.AddUserRequest{User: ops.User{Name: "bob", Role: "user"}}))
	seal := ops.SealRequest{KeyFile: filepath.Join(t.TempDir(), "seal.key")}
	sealed := must(w.client.Seal(t.Context(), seal)).Checkpoint
	var backups []streamBackup
	for stream := range strings.FieldsSeq(strings.Replace(string(order[1]), "FG_EVENTS", "FG_EVENTS FG_EVENTS_1", 1)) {
		backups = append(backups, w.backUp(stream))
		sendNext()
	}

	w.stop(first)
	var names []string
	for name := range w.js.StreamNames(t.Context()).Name() {
		names = append(names, name)
	}
	for _, name := range slices.DeleteFunc(names, func(name string) bool { return name == inbound.Name }) {
		w.retry(func(ctx context.Context) error { return w.js.DeleteStream(ctx, name) })
	}
	for _, backup := range backups {
		w.restore(backup)
	}
	w.deleteConsumers(inbound.Name)
	w.client = w.engine()
	w.serve()
	w.work("q", addOne)
	w.awaitValue("t", "log", asJSON(sent))
	w.await("waiting", events.Done)
	w.equal(must(w.client.Backend().Memory.Get(t.Context(), memory.Namespace{"a"}, "k")).Value, `"kept"`)
	w.equal(len(must(w.client.Users(t.Context(), ops.Caller{}))), "1")
	if now := must(w.client.Seal(t.Context(), seal)).Checkpoint; now.Origin != sealed.Origin || now.Size <= sealed.Size {
		t.Errorf("the restored ledger does not go on from %+v: %+v", sealed, now)
	}
}
