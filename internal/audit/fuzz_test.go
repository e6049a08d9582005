package audit

import (
	"strings"
	"testing"

	"github.com/foldgraph/foldgraph/events"
)

// FuzzExport wants any file refused or read without a panic, and one that passes
// its checks with a head that we know to give that head's answers.
func FuzzExport(f *testing.F) {
	w := newWorld(f)
	w.run(nested, "nested", `{}`)
	w.resume("nested", "yes")
	w.run(remote, "remote", `{}`)
	w.publish("remote", "\xff", "{}\n")
	known := map[events.Digest]string{}
	for _, thread := range []string{"nested", "remote"} {
		f.Add(w.export(thread))
		result := must(w.Result(f.Context(), thread))(f)
		known[result.Head] = encoded(f, result.Checkpoint)
	}
	f.Add(strings.Join(strings.SplitAfter(w.export("remote"), "\n")[:3], ""))
	f.Fuzz(func(t *testing.T, text string) {
		file, err := readFile(text)
		if err != nil {
			return
		}
		log := New(file)
		for event, err := range log.Events(t.Context(), EventQuery{}) {
			if err == nil {
				encoded(t, event)
			}
		}
		if file.Check(t.Context()) != nil {
			return
		}
		result := must(log.Result(t.Context(), file.Thread()))(t)
		if want, ours := known[result.Head]; ours && encoded(t, result.Checkpoint) != want {
			t.Errorf("the head %s gives %s, want %s", result.Head, encoded(t, result.Checkpoint), want)
		}
	})
}
