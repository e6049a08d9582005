package natsapi

import (
	"os"
	"slices"
	"strings"
	"testing"
)

func TestTheManualListsEveryEndpoint(t *testing.T) {
	page, err := os.ReadFile("../../docs/nats-api.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, e := range slices.Concat(threadEndpoints, memoryEndpoints) {
		if !strings.Contains(string(page), "| `fg.api."+e.name+"` |") {
			t.Errorf("docs/nats-api.md has no row for fg.api.%s", e.name)
		}
	}
}
