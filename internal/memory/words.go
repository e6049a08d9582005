package memory

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/blevesearch/snowballstem"
	"github.com/blevesearch/snowballstem/english"
	"golang.org/x/text/cases"
	unicodenorm "golang.org/x/text/unicode/norm"
)

// maxStemBytes spares the stemmer what cannot be a word, such as encoded data.
const maxStemBytes = 40

// unspaced are the scripts that do not set words apart, or join particles to them.
var unspaced = []*unicode.RangeTable{
	unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Hangul,
	unicode.Thai, unicode.Lao, unicode.Khmer, unicode.Myanmar,
}

// eachWord visits the stem of each run of letters and digits. In an unspaced
// script it visits each character and each pair of neighbours, which finds
// words without a dictionary.
func eachWord(text string, visit func(word string)) {
	text = foldText(text)
	word, previous := -1, -1 // where the open word, and the last unspaced character, start
	for i, r := range text + " " {
		alone := r >= utf8.RuneSelf && unicode.In(r, unspaced...)
		inWord := !alone && (unicode.IsLetter(r) || unicode.IsNumber(r) || (word >= 0 && unicode.IsMark(r)))
		switch {
		case inWord && word < 0:
			word = i
		case !inWord && word >= 0:
			visit(stem(text[word:i]))
			word = -1
		}
		if !alone {
			previous = -1
			continue
		}
		end := i + utf8.RuneLen(r)
		visit(text[i:end])
		if previous >= 0 {
			visit(text[previous:end])
		}
		previous = i
	}
}

// foldText removes case, width and accents.
func foldText(text string) string {
	if !strings.ContainsFunc(text, func(r rune) bool { return r >= utf8.RuneSelf }) {
		return strings.ToLower(text)
	}
	return unicodenorm.NFC.String(strings.Map(func(r rune) rune {
		if r >= '\u0300' && r <= '\u036f' {
			return -1
		}
		return r
	}, cases.Fold().String(unicodenorm.NFKD.String(text))))
}

func stem(word string) string {
	if len(word) > maxStemBytes {
		return word
	}
	env := snowballstem.NewEnv(word)
	english.Stem(env)
	return env.Current()
}
