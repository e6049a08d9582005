package audit

import (
	"strings"
	"testing"
)

func TestBlameLeavesOutAWriteThatAddedNothing(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.run(strings.Replace(ledger, "{reducer: union}", "{reducer: union, default: [0]}", 1), "t", `{"set": [1], "chat": [{"id": 1}]}`)
	w.update(`{"set": [1.0], "chat": [{"id": 1.0, "edited": true}]}`)
	w.update(`{"set": [0]}`)
	wantBlame(t, w, map[string]string{"set": "[0]", "chat": "[2]"})

	w.update(`{"chat": [{"type": "remove", "id": "__remove_all__"}, "summary"]}`)
	wantBlame(t, w, map[string]string{"chat": "[4]"})
}
