package e2e

import (
	"os"
	"strings"
	"testing"

	"github.com/foldgraph/foldgraph/internal/feed"
	"github.com/foldgraph/foldgraph/internal/logtest"
)

func TestReplayFollowWaitsForAStoreAndGoesOnFromACursor(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	follower := s.start("replay", "follow", "--json", "--graph", "report")
	s.engine("run", s.write("ledger.yaml", logtest.Ledger), "--thread", "other").ok()
	s.engine("run", s.write("report.yaml", logtest.Report), "--thread", "t", "--input", `{"topics": ["a"]}`).ok()
	eventually(t, "the stop", func() bool { return strings.Contains(follower.stdout.String(), `"stop"`) })
	follower.signal(os.Interrupt)
	changes := decodeLines[feed.Change](follower.wait().ok())
	var got []any
	for _, change := range changes {
		got = append(got, change.Type, change.Values["summary"])
	}
	wantJSON(t, got, `["checkpoint", null, "checkpoint", null, "checkpoint", "ok:a", "stop", null]`)

	s.engine("delete", "t").ok()
	cursor := string(changes[len(changes)-1].Cursor)
	out := s.replay("follow", "--once", "--after", cursor).ok()
	if strings.Count(out.stdout, "\n") != 1 || !strings.HasSuffix(out.stdout, "  t  deleted\n") {
		t.Fatal(out)
	}
	s.replay("follow", "--once", "--after", "1-1").exits(1, "another store")
}
