package inspector

import (
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/foldgraph/foldgraph/events"
)

func TestTextReadsBackAndIsCutWithinItsLimit(t *testing.T) {
	for _, source := range []string{
		`null`, bigNumber, `[]`, `{}`, `[1.0, 1e300, -0.5]`, `"` + strings.Repeat("用户", 40) + `"`,
		`{"a": [{"b": {}}, "` + strings.Repeat("x", 60) + `"], "<\u0000>": [[], [[true]]]}`,
	} {
		value, err := events.ParseValue([]byte(source))
		if err != nil {
			t.Fatal(err)
		}
		whole := render(value, wholeBytes)
		if back, err := events.ParseValue([]byte(whole.JSON)); err != nil || whole.Cut || !events.Equal(back, value) {
			t.Errorf("%s is rendered as %s", source, whole.JSON)
		}
		for limit := range len(whole.JSON) + 2 {
			part := render(value, limit)
			if len(part.JSON) > limit || !utf8.ValidString(part.JSON) || !strings.HasPrefix(whole.JSON, part.JSON) || part.Cut == (part.JSON == whole.JSON) {
				t.Fatalf("%s within %d bytes is %+v", source, limit, part)
			}
		}
	}
}

func TestAPreviewDoesNotReadAllOfAList(t *testing.T) {
	var huge any = slices.Repeat([]any{[]any{"item"}}, 100_000)
	if allocations := testing.AllocsPerRun(1, func() { preview(huge) }); allocations > 2000 {
		t.Errorf("%v allocations", allocations)
	}
}
