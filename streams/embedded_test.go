package streams_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/gofrs/flock"
	"github.com/nats-io/nats.go"
	"go.uber.org/goleak"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/natstest"
	"github.com/foldgraph/foldgraph/streams"
)

const childDir = "STREAMS_TEST_DIR"

// TestMain lets the test binary be another process on a store. It commits to
// the thread that its argument names, and exits when its input ends.
func TestMain(m *testing.M) {
	dir := os.Getenv(childDir)
	if dir == "" {
		os.Exit(m.Run())
	}
	ctx := context.Background()
	s := must(streams.Open(ctx, streams.Config{Dir: dir}))
	var head uint64
	for _, record := range numbered("r", 3) {
		head = must(s.Commit(ctx, events.KeyOf(os.Args[1]), streams.Commit{Expect: head, Record: []byte(record), Writes: bodies("w")}))
	}
	fmt.Println("ready")
	must(io.Copy(io.Discard, os.Stdin))
	must(0, s.Close())
}

func child(t *testing.T, dir, thread string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), must(os.Executable()), thread)
	cmd.Env = append(os.Environ(), childDir+"="+dir, "GORACE=atexit_sleep_ms=0")
	return cmd
}

func TestManyProcessesCreateAndShareAStore(t *testing.T) {
	t.Parallel()
	dir, threads := filepath.Join(t.TempDir(), "new"), numbered("t", 24)
	var running sync.WaitGroup
	for _, thread := range threads {
		running.Go(func() {
			if output, err := child(t, dir, thread).CombinedOutput(); err != nil {
				t.Errorf("%s: %v\n%s", thread, err, output)
			}
		})
	}
	running.Wait()
	s := natstest.Open(t, streams.Config{Dir: dir, Mode: streams.ReadOnly})
	for _, thread := range threads {
		same(t, read(t, s, events.KeyOf(thread), streams.Query{Want: streams.Records}), numbered("r", 3)...)
	}
}

func TestTakeover(t *testing.T) {
	t.Parallel()
	for name, own := range map[string]func(t *testing.T, dir string) (leave func()){
		"closed": func(t *testing.T, dir string) func() {
			owner := natstest.Open(t, streams.Config{Dir: dir})
			return func() { check(t, owner.Close()) }
		},
		"killed": func(t *testing.T, dir string) func() {
			owner := child(t, dir, "owner")
			must(owner.StdinPipe())
			output := must(owner.StdoutPipe())
			check(t, owner.Start())
			must(bufio.NewReader(output).ReadString('\n'))
			return func() { check(t, owner.Process.Kill()); _ = owner.Wait() }
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			leave := own(t, dir)
			stores := []*streams.Store{natstest.Open(t, streams.Config{Dir: dir}), natstest.Open(t, streams.Config{Dir: dir})}
			url, token := stores[0].URL(), stores[0].Token()
			asker := stores[1]
			must(stores[0].ServePings("runner", func(request []byte) []byte { return request }))

			const threads, steps = 40, 8
			var running, midway sync.WaitGroup
			midway.Add(threads)
			for i := range threads {
				running.Go(func() {
					s, key, head := stores[i%2], events.KeyOf(fmt.Sprint(i)), uint64(0)
					for step, record := range numbered("r", steps) {
						if step == 2 {
							midway.Done()
						}
						head = must(s.Commit(t.Context(), key, streams.Commit{Expect: head, Record: []byte(record), Writes: bodies("w")}))
					}
				})
			}
			midway.Wait()
			leave()
			running.Wait()
			for i := range threads {
				same(t, read(t, stores[1], events.KeyOf(fmt.Sprint(i)), streams.Query{Want: streams.Records}), numbered("r", steps)...)
			}
			same(t, []string{string(must(asker.Ask(t.Context(), "runner", []byte("alive")))), stores[0].Token()}, "alive", token)
			natstest.Connect(t, stores[0].URL(), nats.Token(token))
			if stores[0].URL() != url { // the system may have given the port to an outgoing connection
				t.Logf("the port moved from %s to %s", url, stores[0].URL())
			}
		})
	}
}

func TestAStrangerOnThePortGetsNoToken(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	first := natstest.Open(t, streams.Config{Dir: dir})
	url, announcement := first.URL(), must(os.ReadFile(filepath.Join(dir, "foldgraph.owner")))
	check(t, first.Close())
	stranger := must(net.Listen("tcp", strings.TrimPrefix(url, "nats://")))
	defer stranger.Close()

	// The owner seems to be alive, at the stranger's address, until the stranger has been called.
	check(t, os.WriteFile(filepath.Join(dir, "foldgraph.owner"), announcement, 0o600))
	lock := flock.New(filepath.Join(dir, "foldgraph.lock"))
	check(t, lock.Lock())
	heard := make(chan string)
	go func() {
		conn := must(stranger.Accept())
		defer conn.Close()
		fmt.Fprint(conn, "INFO {\"server_id\":\"other\",\"auth_required\":true}\r\n")
		text, _ := io.ReadAll(conn)
		must(0, lock.Close())
		heard <- string(text)
	}()
	second := natstest.Open(t, streams.Config{Dir: dir})
	same(t, []string{<-heard}, "")
	if second.URL() == url {
		t.Error("the store claims the stranger's port")
	}
	commit(t, second, events.KeyOf("t"), 0, "r")
}

func TestEmbeddedAccess(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	check(t, os.Chmod(dir, 0o755))
	s := natstest.Open(t, streams.Config{Dir: dir, Listen: "127.0.0.1:0"})
	_, err := nats.Connect(s.URL())
	wantError(t, err, nats.ErrAuthorization)
	if mode := must(os.Stat(dir)).Mode().Perm(); mode != 0o700 && runtime.GOOS != "windows" {
		t.Errorf("the directory has the mode %v", mode)
	}
	_, err = streams.Open(t.Context(), streams.Config{Dir: t.TempDir(), Listen: strings.TrimPrefix(s.URL(), "nats://")})
	if err == nil {
		t.Error("a store opened though its address is taken")
	}
}

// It counts the process's goroutines, and so is not parallel.
func TestCloseLeavesNoGoroutine(t *testing.T) {
	before := runtime.NumGoroutine()
	dir, key := t.TempDir(), events.KeyOf("t")
	owner, attached := natstest.Open(t, streams.Config{Dir: dir}), natstest.Open(t, streams.Config{Dir: dir})
	must(attached.Follow(key, func(events.Event) {}, nil))
	commit(t, attached, key, 0, "r", numbered("w", 2000)...)
	check(t, attached.Dispatch(t.Context(), key, tasksFor("q", large(""), "ticket")))
	count := 0
	for _, err := range owner.Read(t.Context(), key, streams.Query{}) {
		check(t, err)
		if count++; count == 100 {
			break
		}
	}
	check(t, owner.Close())
	check(t, attached.Close())
	_, err := owner.Head(t.Context(), key)
	wantError(t, err, streams.ErrClosed)
	natstest.Eventually(t, "the goroutines to end", func() bool { return runtime.NumGoroutine() <= before })
}

func TestCloseBehindABacklogLeavesNoGoroutine(t *testing.T) {
	before, key := goleak.IgnoreCurrent(), events.KeyOf("t")
	dir := t.TempDir()
	for range 3 {
		s := must(streams.Open(t.Context(), streams.Config{Dir: dir}))
		for range 100 { // each with an fsync, so that the batch has to wait
			check(t, s.Conn().Publish(s.WriteSubject(key), []byte("w")))
		}
		sent := s.Conn().Stats().OutMsgs
		var appending sync.WaitGroup
		appending.Go(func() { _, _ = s.Append(t.Context(), key, bodies(numbered("w", 50)...)) })
		for s.Conn().Stats().OutMsgs == sent {
			runtime.Gosched()
		}
		check(t, s.Close())
		appending.Wait()
		goleak.VerifyNone(t, before)
	}
	for _, event := range collect(t, natstest.Open(t, streams.Config{Dir: dir}).Read(t.Context(), key, streams.Query{})) {
		if len(event.Data) == 0 {
			t.Errorf("closing has stored a message at %d", event.Seq)
		}
	}
}

func TestCloseWhileStreamsAreCreatedLeavesNoGoroutine(t *testing.T) {
	before := goleak.IgnoreCurrent()
	for range 5 {
		s := must(streams.Open(t.Context(), streams.Config{Dir: t.TempDir()}))
		for _, name := range numbered("S", 4) {
			check(t, s.Conn().PublishRequest("$JS.API.STREAM.CREATE."+name, "nobody", fmt.Appendf(nil, `{"name": %q}`, name)))
		}
		check(t, s.Close())
		goleak.VerifyNone(t, before)
	}
}
