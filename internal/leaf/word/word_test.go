package word_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/foldgraph/foldgraph/internal/leaf/word"
)

func TestOnlyAPlainWordNamesAQueue(t *testing.T) {
	for name, fault := range map[string]string{
		"az-AZ_09": "", strings.Repeat("q", 128): "",
		"": "is empty", strings.Repeat("q", 129): "the limit is 128",
		"a.b": `holds '.'`, "*": `holds '*'`, "a b": `holds ' '`, "é": `holds 'é'`, "a\n": `holds '\n'`, "\xff": "holds",
	} {
		if err := word.CheckQueue(name); word.IsPlain(name) != (fault == "") || !strings.Contains(fmt.Sprint(err), fault) {
			t.Errorf("%q: got %v, want %q", name, err, fault)
		}
	}
}
