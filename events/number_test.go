package events

import (
	"cmp"
	"testing"
)

func parsed(t *testing.T, text string) any {
	t.Helper()
	v, err := ParseValue([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return v
}

func TestOnlyWhatAFloatWouldRoundIsADecimal(t *testing.T) {
	for text, want := range map[string]any{
		"19.90": 19.9, "0.30000000000000004": 0.30000000000000004, "1.5000000000000000000000": 1.5, "12E3": 12000.0,
		"1e23": 1e23, "123456789012345680000.0": 1.2345678901234568e20, "5e-324": 5e-324, "0e99999999999999999999": 0.0,

		"0.10000000000000001":      Decimal{"0.10000000000000001"},
		"9007199254740993.0":       Decimal{"9007199254740993.0"},
		"1e-400":                   Decimal{"1e-400"},
		"1e-99999999999999999999":  Decimal{"1e-99999999999999999999"},
		"-4.123456789012345678E+2": Decimal{"-4.123456789012345678E+2"},
		"+.12345678901234567891":   Decimal{"0.12345678901234567891"},
		"009007199254740993.":      Decimal{"9007199254740993.0"},
		"9007199254740993":         Decimal{"9007199254740993.0"},
	} {
		if got, err := ParseFloat(text); got != want || err != nil {
			t.Errorf("%s: got %#v, %v", text, got, err)
		}
	}
}

func TestADecimalIsWrittenAsItWasRead(t *testing.T) {
	const text = `{"a":[4.123456789012345678,{"b":-1.00000000000000000001e-7}]}`
	v := parsed(t, text)
	if got, err := Marshal(v); string(got) != text || err != nil || JSONSize(v) != len(text) {
		t.Errorf("got %s, %v, and the size %d", got, err, JSONSize(v))
	}
	if rounded := Rounded(v); !Equal(rounded, parsed(t, `{"a":[4.123456789012345,{"b":-1e-7}]}`)) || !Equal(v, parsed(t, text)) {
		t.Errorf("rounding gave %v, and left %v", rounded, v)
	}
}

func TestNumbersOfEveryTypeHaveOneOrder(t *testing.T) {
	rising := parsed(t, `[-1e30, -0.10000000000000002, -0.10000000000000001, -0.1, -1e-400, 0, 1e-400, 0.1,
		0.10000000000000001, 0.100000000000000011, 9007199254740992.0, 9007199254740993.0, 9007199254740993.5,
		9007199254740994, 18446744073709551616, 18446744073709551616.5]`).([]any)
	for i, a := range rising {
		for j, b := range rising {
			if order, ok := CompareNumbers(a, b); !ok || order != cmp.Compare(i, j) {
				t.Errorf("%v against %v gives %d", a, b, order)
			}
		}
	}
}
