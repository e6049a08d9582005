package streams_test

import (
	"bufio"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/natstest"
	"github.com/foldgraph/foldgraph/streams"
)

// reboot makes a store say that it was last served before the machine started.
func reboot(t *testing.T, dir string) {
	path := filepath.Join(dir, "foldgraph.json")
	settings := regexp.MustCompile(`"boot":"`).ReplaceAll(must(os.ReadFile(path)), []byte(`"boot":"earlier-`))
	check(t, os.WriteFile(path, settings, 0o600))
}

func TestUnsyncedQueuesAreDroppedOnlyAfterAPowerCut(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		killed, rebooted bool
		want             []string
	}{
		"killed":              {killed: true, want: []string{"waits"}},
		"closed and rebooted": {rebooted: true, want: []string{"waits"}},
		"power cut":           {killed: true, rebooted: true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir, key := t.TempDir(), events.KeyOf("t")
			owner := child(t, dir, "t")
			input, output := must(owner.StdinPipe()), must(owner.StdoutPipe())
			check(t, owner.Start())
			must(bufio.NewReader(output).ReadString('\n'))

			s := natstest.Open(t, streams.Config{Dir: dir})
			must(s.JetStream().CreateStream(t.Context(), jetstream.StreamConfig{Name: "MY_TASKS"}))
			must(s.JetStream().Publish(t.Context(), "MY_TASKS", nil))
			check(t, s.Dispatch(t.Context(), key, tasksFor("q", "s", "waits", "withdrawn")))
			mode := must(s.JetStream().Stream(t.Context(), "FG_TASKS")).CachedInfo().Config.PersistMode
			same(t, []jetstream.PersistModeType{mode}, jetstream.AsyncPersistMode)
			check(t, s.Withdraw(t.Context(), key, "withdrawn"))
			check(t, s.Close())
			if test.killed {
				check(t, owner.Process.Kill())
			}
			check(t, input.Close())
			_ = owner.Wait()
			if test.rebooted {
				reboot(t, dir)
			}

			s = natstest.Open(t, streams.Config{Dir: dir})
			same(t, queued(t, s, key), test.want...)
			same(t, []int{held(t, s, "MY_TASKS"), held(t, s, "FG_EVENTS")}, 1, 6)
			check(t, s.Dispatch(t.Context(), key, tasksFor("q", "s", "waits")))
			same(t, []string{pull(t, s, "q").Ticket}, "waits")
		})
	}
}
