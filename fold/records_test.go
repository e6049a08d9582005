package fold_test

import (
	"os"
	"regexp"
	"slices"
	"testing"

	"github.com/foldgraph/foldgraph/events"
)

func TestEveryRecordTypeIsListedAndDescribed(t *testing.T) {
	source, err := os.ReadFile("../events/record.go")
	if err != nil {
		t.Fatal(err)
	}
	var declared []events.RecordType
	for _, match := range regexp.MustCompile(`RecordType = "(\w+)"`).FindAllSubmatch(source, -1) {
		declared = append(declared, events.RecordType(match[1]))
	}
	if !slices.Equal(declared, events.RecordTypes) {
		t.Errorf("events.RecordTypes has %v, and these are declared: %v", events.RecordTypes, declared)
	}
	format, err := os.ReadFile("../docs/format.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, kind := range declared {
		if !regexp.MustCompile("(?m)^\\| [^|]*`" + string(kind) + "`").Match(format) {
			t.Errorf("docs/format.md has no row for the record type %s", kind)
		}
	}
}
