package events

import (
	"math/big"
	"strings"
	"testing"
)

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
