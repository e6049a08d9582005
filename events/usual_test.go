package events

import (
	"math/big"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
)

const (
	usualHeader = `{"v":1,"type":"barrier","id":"x","n":12,"parent":"ab","time":"2030-01-31T09:00:00.000Z","actor":"Zoë \"Z\"",` +
		`"reason":"r","thread":"t","owner":"o","graph":"g","step":-1,"status":"running","runner":"abc"`
	usualObject = `{"a":[1,-2,0,1.5,1e+21,18446744073709551616,true,false,null,[],{}],"b":"a line of text\nand \\ 用户 \ud83d\ude42","c":"plain text, in words"}`
)

var usualEvents = []string{
	usualHeader + `,"source":"loop","writes":["ab",""],"change":"cd","next":["a",{"node":"b","input":null}]}`,
	usualHeader + `,"run":{"id":"r","version":"v","input":` + usualObject + `,"context":{},"metadata":{"k":1}},"source":"input"}`,
	`{"v":1,"type":"write","id":"x","ticket":"t-0.1","node":"n","ms":3,"update":` + usualObject + `,"goto":[]}`,
}

// agreeWithTheLibrary reports whether the scanner read data as an event.
func agreeWithTheLibrary(t *testing.T, data []byte) bool {
	t.Helper()
	record, write := usualRecord(data), usualWrite(data)
	if record != nil {
		sameAsTheLibrary(t, data, *record)
		encodesAsTheLibrary(t, record)
	}
	if write != nil {
		sameAsTheLibrary(t, data, *write)
		encodesAsTheLibrary(t, write)
	}
	if value, ok := usualValue(data, MaxDepth); ok {
		sameAsTheLibrary(t, data, value)
	}
	return record != nil || write != nil
}

func sameAsTheLibrary[T any](t *testing.T, data []byte, got T) {
	t.Helper()
	var want T
	if err := Unmarshal(data, &want); err != nil || !reflect.DeepEqual(got, want) {
		t.Fatalf("%q was read as %#v, and by the library as %#v, %v", data, got, want, err)
	}
}

func encodesAsTheLibrary[T any](t *testing.T, event *T) {
	t.Helper()
	got, gotErr := Marshal(event)
	want, wantErr := marshal(event)
	if (gotErr == nil) != (wantErr == nil) || gotErr == nil && string(got) != string(want) {
		t.Fatalf("got %s, %v, and from the library %s, %v", got, gotErr, want, wantErr)
	}
}

func TestUnusualEventsLoseNoField(t *testing.T) {
	encodesAsTheLibrary(t, &Record{})
	encodesAsTheLibrary(t, &Record{Header: Header{Due: 1}})
	encodesAsTheLibrary(t, &Record{Header: Header{Actor: "\xff"}})
	encodesAsTheLibrary(t, &Record{Warnings: []string{}, Writes: []Digest{}})
	encodesAsTheLibrary(t, &Write{Ticket: "t"})
	encodesAsTheLibrary(t, &Write{Format: 1, Interrupt: Some(nil)})
	encodesAsTheLibrary(t, &Write{Format: 1, Update: map[string]any{"a": []int{1}}})
}

func TestTheScannerAgreesWithTheLibrary(t *testing.T) {
	const alphabet = "\"\\{}[],:-+.eE019au \n\x00\x1f\x7f\x80\xff"
	random := rand.New(rand.NewPCG(1, 2))
	for _, text := range usualEvents {
		if !agreeWithTheLibrary(t, []byte(text)) {
			t.Errorf("the scanner gave up on %s", text)
		}
		for range 4000 {
			at := random.IntN(len(text))
			added := string([]byte{alphabet[random.IntN(len(alphabet))]}[:random.IntN(2)])
			agreeWithTheLibrary(t, []byte(text[:at]+added+text[min(len(text), at+random.IntN(3)):]))
			agreeWithTheLibrary(t, []byte(text[:at]))
		}
	}
}

func TestTheScannerReadsWhatIsEncoded(t *testing.T) {
	for _, text := range usualEvents {
		var encoded []byte
		if write := usualWrite([]byte(text)); write != nil {
			encoded, _ = write.Encode()
		} else {
			encoded, _ = Marshal(usualRecord([]byte(text)))
		}
		if !agreeWithTheLibrary(t, encoded) {
			t.Errorf("the scanner gave up on %s", encoded)
		}
	}
}

func TestTextIsQuotedAsByTheLibrary(t *testing.T) {
	odd := []string{"é", "\u2028", "🙂"}
	for c := range 256 {
		odd = append(odd, string([]byte{byte(c)}))
	}
	for _, one := range odd {
		for at := range 18 {
			text := strings.Repeat("x", at) + one + strings.Repeat(" ", 17-at)
			got, gotErr := appendText([]byte("["), text)
			want, wantErr := jsontext.AppendQuote([]byte("["), text)
			if string(got) != string(want) || (gotErr == nil) != (wantErr == nil) {
				t.Fatalf("%q became %q, %v", text, got, gotErr)
			}
		}
	}
}

func FuzzScanner(f *testing.F) {
	for _, text := range usualEvents {
		f.Add([]byte(text))
	}
	f.Fuzz(func(t *testing.T, data []byte) { agreeWithTheLibrary(t, data) })
}

func TestLongIntegersAreExact(t *testing.T) {
	for _, digits := range []int{1, 19, shortDigits, shortDigits + 1, 2 * shortDigits, 5*shortDigits + 7, 40_000} {
		for _, pattern := range []string{"7", "1000", "0012345670"} {
			for _, base := range []int{8, 10, 16} {
				for _, sign := range []string{"", "+", "-"} {
					text := sign + strings.Repeat(pattern, digits)[:digits]
					want, _ := new(big.Int).SetString(text, base)
					if !Equal(ParseInteger(text, base), Integer(want)) {
						t.Fatalf("%.30s, of %d digits in base %d, was misread", text, digits, base)
					}
				}
			}
		}
	}
}
