package audit_test

import (
	"strings"
	"testing"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/logtest"
	"github.com/foldgraph/foldgraph/internal/views"
)

// FuzzExport wants any file refused or read without a panic, and one that passes
// its checks with a head that we know to give that head's answers.
func FuzzExport(f *testing.F) {
	w := logtest.New(f)
	w.Run(logtest.Nested, "nested", `{}`)
	w.Resume("nested", "yes")
	w.Run(logtest.Remote, "remote", `{}`)
	w.Publish("remote", "\xff", "{}\n")
	known := map[events.Digest]string{}
	for _, thread := range []string{"nested", "remote"} {
		f.Add(w.Export(thread))
		result := logtest.Result(f, w.Store, thread)
		known[result.Head] = encoded(f, result.Checkpoint)
	}
	f.Add(strings.Join(strings.SplitAfter(w.Export("remote"), "\n")[:3], ""))
	f.Fuzz(func(t *testing.T, text string) {
		file, err := readFile(text)
		if err != nil {
			return
		}
		log := views.New(file)
		for event, err := range log.Events(t.Context(), views.EventQuery{}) {
			if err == nil {
				encoded(t, event)
			}
		}
		if file.Check(t.Context()) != nil {
			return
		}
		result := logtest.Result(t, file, file.Thread())
		if want, ours := known[result.Head]; ours && encoded(t, result.Checkpoint) != want {
			t.Errorf("the head %s gives %s, want %s", result.Head, encoded(t, result.Checkpoint), want)
		}
	})
}
