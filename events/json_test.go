package events

import (
	"errors"
	"math"
	"strings"
	"testing"
)

func TestValuesSurviveARoundTrip(t *testing.T) {
	for _, text := range []string{
		`null`, `9007199254740993`, `18446744073709551616`, `-9223372036854775809`,
		`1.0`, `-0.0`, `0.1`, `1e+21`, `1e-07`, `[]`, `{}`,
		`{"10":[true,null,1.5],"9":{},"B":"<\"用户\"\\\n\t&>\u0000🙂","é":2}`,
		strings.Repeat("[", MaxDepth) + strings.Repeat("]", MaxDepth),
	} {
		value, err := ParseValue([]byte(text))
		if err != nil {
			t.Fatalf("%s: %v", text, err)
		}
		got, err := Marshal(value)
		if err != nil || string(got) != text {
			t.Errorf("%s came back as %s, %v", text, got, err)
		}
	}
}

func TestBadJSONIsRefusedNotAltered(t *testing.T) {
	for _, text := range []string{
		"\"\xff\"", `"\ud800"`, `{"a":1,"a":2}`, `1e999`, `1 2`, ``, `[1,`, `{"a"`,
		strings.Repeat("[", MaxDepth+1) + strings.Repeat("]", MaxDepth+1),
	} {
		if value, err := ParseValue([]byte(text)); err == nil {
			t.Errorf("%.40q was read as %v", text, value)
		}
	}
	cycle := map[string]any{}
	cycle["self"] = cycle
	for _, value := range []any{math.NaN(), math.Inf(1), "\xff", map[string]any{"\xff": nil}, cycle} {
		if _, err := Marshal(value); err == nil {
			t.Errorf("a bad %s was encoded", Kind(value))
		}
	}
}

func TestRecordsKeepTheirBytes(t *testing.T) {
	const text = `{"v":1,"type":"barrier","id":"x","n":0,"time":"2030-01-31T09:00:00.000Z","thread":"t","step":0,"status":"running",` +
		`"values":{"n":18446744073709551616,"x":1.0},"patches":{"a":{"set":null}},"next":["a",{"node":"b","input":null}],` +
		`"answers":[{"interrupt":"i","value":2.0}]}`
	record, err := ParseRecord([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	if got, err := Marshal(record); err != nil || string(got) != text {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestALaterFormatIsRefused(t *testing.T) {
	for _, text := range []string{`{"v":3,"type":"barrier","thread":"t"}`, `{"v":3,"step":"changed"}`} {
		if _, err := ParseRecord([]byte(text)); !errors.Is(err, ErrNewerFormat) {
			t.Errorf("%s: got %v", text, err)
		}
	}
}

func TestANullInterruptBesideAnotherOutcomeIsNone(t *testing.T) {
	for keys, pauses := range map[string]bool{
		`"interrupt":null`: true,
		`"update":null,"interrupt":"well?","error":null`:         true,
		`"update":{"n":1},"interrupt":null,"error":null`:         false,
		`"update":null,"interrupt":null,"error":null`:            false,
		`"update":null,"interrupt":null,"error":{"message":"x"}`: false,
	} {
		if w, err := ParseWrite([]byte(`{"ticket":"t",` + keys + `}`)); err != nil || w.Pauses() != pauses {
			t.Errorf("%s: got %+v, %v", keys, w, err)
		}
	}
}

func TestParseWrite(t *testing.T) {
	for text, complaint := range map[string]string{
		`{"ticket":"t","update":{"a":1},"goto":"b"}`:    "",
		`{"ticket":"t","update":null}`:                  "",
		`{"ticket":"t","interrupt":null}`:               "",
		`{"ticket":"t","error":{"message":"m"}}`:        "",
		`{"update":{}}`:                                 "ticket",
		`{"ticket":"t","updat":{}}`:                     "none of",
		`{"ticket":"t","update":[]}`:                    "want an object",
		`{"ticket":"t","update":{},"interrupt":1}`:      "more than one",
		`{"ticket":"t","update":{},"update_ref":"big"}`: "more than one",
		`{"ticket":"t","goto":[1]}`:                     "a target is",
	} {
		_, err := ParseWrite([]byte(text))
		if (err == nil) != (complaint == "") || err != nil && !strings.Contains(err.Error(), complaint) {
			t.Errorf("%s: got %v, want %q", text, err, complaint)
		}
	}
}

func FuzzEvents(f *testing.F) {
	f.Add([]byte(`{"ticket":"t","update":{"a":[1,2.0,"x"]},"goto":["a",{"node":"b","input":{}}]}`))
	f.Add([]byte(`{"ticket":"t","interrupt":{"q":1},"expires":"2030-01-31T09:00:00Z","default":false}`))
	f.Add([]byte(`{"v":1,"type":"barrier","thread":"t","next":["a"],"patches":{"a":{"splices":[{"at":1,"insert":"x"}]}}}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		if value, err := ParseValue(data); err == nil {
			encoded, err := Marshal(value)
			if err != nil {
				t.Fatal(err)
			}
			if again, err := ParseValue(encoded); err != nil || !Equal(value, again) {
				t.Fatalf("%s became %s, %v", data, encoded, err)
			}
		}
		if write, err := ParseWrite(data); err == nil {
			encoded, failure := write.Encode()
			if failure != nil {
				t.Fatal(failure)
			}
			if _, err := ParseWrite(encoded); err != nil {
				t.Fatalf("%s became %s: %v", data, encoded, err)
			}
		}
		if record, err := ParseRecord(data); err == nil {
			if header, err := ParseHeader(data); err != nil || header.ID != record.ID {
				t.Fatalf("the header of %s: %v", data, err)
			}
		}
	})
}
