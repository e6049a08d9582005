package streams_test

import (
	"bufio"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/natstest"
	"github.com/foldgraph/foldgraph/streams"
)

func wantRefusal(t *testing.T, cfg streams.Config, want error, words string) {
	t.Helper()
	s, err := streams.Open(t.Context(), cfg)
	if err == nil {
		s.Close()
		t.Fatalf("the store opened, want an error about %q", words)
	}
	if want != nil {
		wantError(t, err, want)
	}
	if !strings.Contains(err.Error(), words) {
		t.Errorf("the error %q does not say %q", err, words)
	}
}

func TestOpenRefusesBadConfig(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), "never")
	for words, cfg := range map[string]streams.Config{
		"a directory, a URL": {},
		"namespace":          {Dir: dir, Namespace: "a.b"},
		"need a NATS":        {Dir: dir, Replicas: 3},
		"streams must":       {Dir: dir, Partitions: 2, Streams: 3},
		"host:port":          {Dir: dir, Listen: "4222"},
		"nats://127.0.0.1:x": {URL: "nats://user:secret@127.0.0.1:x"},
	} {
		wantRefusal(t, cfg, nil, words)
	}
	for _, mode := range []streams.Mode{streams.MustExist, streams.ReadOnly, streams.Worker} {
		wantRefusal(t, streams.Config{Dir: dir, Mode: mode}, streams.ErrNoStore, dir)
	}
	_, err := os.Stat(dir)
	wantError(t, err, os.ErrNotExist)
}

func TestOpenLooksAtTheDirectory(t *testing.T) {
	t.Parallel()
	holding := func(name, text string) string {
		dir := t.TempDir()
		check(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
		return dir
	}
	wantRefusal(t, streams.Config{Dir: holding("foldgraph.json", `{"format":99}`)}, events.ErrNewerFormat, "upgrade")
	wantRefusal(t, streams.Config{Dir: holding("foldgraph.json", `nodes: []`)}, streams.ErrUnfit, "damaged")
	wantRefusal(t, streams.Config{Dir: holding("jetstream", "")}, streams.ErrUnfit, "another NATS server")

	dir := holding("notes.txt", "mine")
	core, logged := observer.New(zap.WarnLevel)
	mode := must(os.Stat(dir)).Mode()
	natstest.Open(t, streams.Config{Dir: dir, Logger: zap.New(core)})
	same[any](t, []any{logged.FilterMessageSnippet("other files").Len(), must(os.Stat(dir)).Mode()}, 1, mode)
}

func TestOpenRefusesStreamsThatDropHistory(t *testing.T) {
	t.Parallel()
	url := natstest.NewServer(t).URL()
	s := natstest.Open(t, streams.Config{URL: url})
	good := must(s.JetStream().Stream(t.Context(), "FG_EVENTS")).CachedInfo().Config
	for words, spoil := range map[string]func(*jetstream.StreamConfig){
		"max age":      func(c *jetstream.StreamConfig) { c.MaxAge = time.Hour },
		"per subject":  func(c *jetstream.StreamConfig) { c.MaxMsgsPerSubject = 9 },
		"discards old": func(c *jetstream.StreamConfig) { c.MaxBytes, c.Discard = 1<<20, jetstream.DiscardOld },
		"memory":       func(c *jetstream.StreamConfig) { c.Storage = jetstream.MemoryStorage },
		"retention":    func(c *jetstream.StreamConfig) { c.Retention = jetstream.InterestPolicy },
		"rollups":      func(c *jetstream.StreamConfig) { c.AllowRollup = true },
		"TTL":          func(c *jetstream.StreamConfig) { c.AllowMsgTTL = true },
		"subjects":     func(c *jetstream.StreamConfig) { c.Subjects = c.Subjects[:1] },
		"did not":      func(c *jetstream.StreamConfig) { c.Metadata = nil },
		"upgrade":      func(c *jetstream.StreamConfig) { c.Metadata = map[string]string{"foldgraph.format": "99"} },
	} {
		config := good
		spoil(&config)
		check(t, s.JetStream().DeleteStream(t.Context(), "FG_EVENTS"))
		must(s.JetStream().CreateStream(t.Context(), config))
		wantRefusal(t, streams.Config{URL: url}, nil, words)
	}
}

func TestOpenRefusesUnfitServers(t *testing.T) {
	t.Parallel()
	plain := natstest.NewServer(t, func(o *server.Options) { o.JetStream = false })
	wantRefusal(t, streams.Config{URL: plain.URL()}, streams.ErrUnfit, "JetStream is off")

	old := must(net.Listen("tcp", "127.0.0.1:0"))
	defer old.Close()
	for _, version := range []string{"2.10.29", "2.12.1"} {
		go func() {
			conn := must(old.Accept())
			defer conn.Close()
			fmt.Fprintf(conn, "INFO {\"version\":%q,\"headers\":true,\"max_payload\":1048576}\r\n", version)
			for lines := bufio.NewScanner(conn); lines.Scan(); {
				if lines.Text() == "PING" {
					fmt.Fprint(conn, "PONG\r\n")
				}
			}
		}()
		wantRefusal(t, streams.Config{URL: old.Addr().String()}, streams.ErrUnfit, "2.12.2 or later")
	}
}

func TestLayoutIsFixedAndNamespacesAreApart(t *testing.T) {
	t.Parallel()
	url, key := natstest.NewServer(t).URL(), events.KeyOf("t")
	first := natstest.Open(t, streams.Config{URL: url, Partitions: 5, Streams: 2})
	for _, thread := range append(numbered("t", 9), "t") {
		commit(t, first, events.KeyOf(thread), 0, "r")
	}
	conn := natstest.Connect(t, url)
	second := natstest.Open(t, streams.Config{Conn: conn})
	same(t, read(t, second, key, streams.Query{}), "r")
	check(t, second.Close())
	check(t, conn.Flush())
	same(t, []int{conn.NumSubscriptions()}, 1) // the library's own, for requests

	wantRefusal(t, streams.Config{URL: url, Namespace: "other", Mode: streams.MustExist}, streams.ErrNoStore, "other")
	same(t, read(t, natstest.Open(t, streams.Config{URL: url, Namespace: "Other"}), key, streams.Query{}))

	check(t, first.JetStream().DeleteStream(t.Context(), "FG_EVENTS_1"))
	wantRefusal(t, streams.Config{URL: url}, streams.ErrDamaged, "FG_EVENTS_1 is missing")
	if _, err := first.Head(t.Context(), "*"); err == nil {
		t.Error("a wildcard passes for a key")
	}
}

func TestSmallMaxPayload(t *testing.T) {
	t.Parallel()
	url := natstest.NewServer(t, func(o *server.Options) { o.MaxPayload = 4096 }).URL()
	s, key := natstest.Open(t, streams.Config{URL: url}), events.KeyOf("t")
	texts := []string{large("r")[:s.MaxMessage()], large("w")[:s.MaxMessage()], large("r")[:20_000]}
	must(s.Copy(t.Context(), key, 0, source(texts, nil)))
	same(t, read(t, s, key, streams.Query{}), texts...)
	check(t, s.Dispatch(t.Context(), key, tasksFor("q", texts[2], "ticket")))
	same(t, []int{len(must(s.Blob(t.Context(), pull(t, s, "q").StateRef)))}, 20_002)
}

func allow(subjects ...string) *server.Permissions {
	return &server.Permissions{Publish: &server.SubjectPermission{Allow: subjects}}
}

func TestModesNeedOnlyTheirPermissions(t *testing.T) {
	t.Parallel()
	url := natstest.NewServer(t, natstest.User("service", nil),
		natstest.User("auditor", allow("$JS.API.STREAM.INFO.*", "$JS.API.STREAM.MSG.GET.*", "$JS.API.DIRECT.GET.*")),
		natstest.User("worker", allow("fg.write.>", "fg.live.chunk.>", "$JS.ACK.>", "$O.FG_BLOBS.>",
			"$JS.API.CONSUMER.INFO.FG_TASKS.q", "$JS.API.CONSUMER.MSG.NEXT.FG_TASKS.q", "$JS.API.STREAM.INFO.OBJ_FG_BLOBS",
			"$JS.API.STREAM.MSG.GET.OBJ_FG_BLOBS", "$JS.API.DIRECT.GET.OBJ_FG_BLOBS", "$JS.API.DIRECT.GET.OBJ_FG_BLOBS.>")),
	).URL()
	as := func(user string, mode streams.Mode) *streams.Store {
		return natstest.Open(t, streams.Config{URL: url, Mode: mode, Options: []nats.Option{nats.UserInfo(user, user)}})
	}
	service, key := as("service", streams.Create), events.KeyOf("t")
	commit(t, service, key, 0, large("r"))
	worker := as("worker", streams.Worker)
	wantError(t, worker.EnsureQueue(t.Context(), "q"), streams.ErrNotFound)
	check(t, service.Dispatch(t.Context(), key, tasksFor("q", large(""), "ticket")))

	check(t, worker.EnsureQueue(t.Context(), "q"))
	task := pull(t, worker, "q")
	check(t, worker.PutBlob(t.Context(), "update", must(worker.Blob(t.Context(), task.StateRef))))
	check(t, worker.PublishWrite(t.Context(), task.PublishTo, []byte("w")))
	check(t, worker.Conn().LastError())

	auditor := as("auditor", streams.ReadOnly)
	same(t, read(t, auditor, key, streams.Query{}), large("r"), "w")
	same(t, []int{len(collect(t, auditor.Heads(t.Context()))), len(collect(t, auditor.Tail(t.Context(), streams.TailQuery{})))}, 1, 2)
	same(t, must(auditor.Snapshot(t.Context(), key)))
	check(t, auditor.Conn().LastError())
	wantError(t, auditor.Purge(t.Context(), key, 99, false), streams.ErrReadOnly)

	_, err := as("auditor", streams.MustExist).Commit(t.Context(), key, streams.Commit{Record: []byte("r")})
	wantError(t, err, nats.ErrPermissionViolation)
}
