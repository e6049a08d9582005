package events_test

import (
	"testing"

	"github.com/foldgraph/foldgraph/events"
)

func TestAWorkersOwnKeysAreStillIgnored(t *testing.T) {
	for _, keys := range []string{
		`"usage": 12`, `"usage": {"model": 4}`, `"calls": 3`, `"calls": ["a"]`, `"recalled": true`, `"result": "ok"`,
	} {
		w, err := events.ParseWrite([]byte(`{"ticket": "t", "update": {"n": 1}, ` + keys + `}`))
		if err != nil || w.Update["n"] != int64(1) || w.Usage != nil || w.Calls != nil || w.Result.Present {
			t.Errorf("%s: got %+v, %v", keys, w, err)
		}
	}
}
