package cli

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// ChoiceVar adds to set, which is cmd's, a flag that takes one of a few words and completes them.
func ChoiceVar(cmd *cobra.Command, set *pflag.FlagSet, into *string, name, value, usage string, words ...string) {
	*into = value
	set.Var(&choice{into, words}, name, usage)
	_ = cmd.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(words, cobra.ShellCompDirectiveNoFileComp))
}

type choice struct {
	word  *string
	words []string
}

func (c *choice) String() string { return *c.word }
func (c *choice) Type() string   { return strings.Join(c.words, "|") }

func (c *choice) Set(word string) error {
	if !slices.Contains(c.words, word) {
		return fmt.Errorf("want one of %s", strings.Join(c.words, ", "))
	}
	*c.word = word
	return nil
}

// Age is a flag's length of time, which may also be in days and weeks.
type Age time.Duration

// Type is the flag's placeholder in --help.
func (*Age) Type() string { return "AGE" }

func (a *Age) String() string {
	if *a == 0 {
		return ""
	}
	return time.Duration(*a).String()
}

// Set reads what [ParseAge] reads.
func (a *Age) Set(text string) error {
	d, err := ParseAge(text)
	*a = Age(d)
	return err
}

var agePattern = regexp.MustCompile(`^(?:([0-9.]+)w)?(?:([0-9.]+)d)?([0-9.].*)?$`)

// ParseAge reads a length of time such as 90s, 12h, 30d, 2w or 1d12h.
func ParseAge(text string) (time.Duration, error) {
	bad := fmt.Errorf("%q is not a length of time, such as 90s, 12h, 30d or 2w", text)
	parts := agePattern.FindStringSubmatch(text)
	if text == "" || parts == nil {
		return 0, bad
	}
	var total time.Duration
	for i, part := range []struct {
		unit  string
		times time.Duration
	}{{"h", 7 * 24}, {"h", 24}, {"", 1}} {
		if parts[i+1] == "" {
			continue
		}
		d, err := time.ParseDuration(parts[i+1] + part.unit)
		if err != nil || d > (math.MaxInt64-total)/part.times {
			return 0, bad
		}
		total += d * part.times
	}
	return total, nil
}

// byteSize is a flag's number of bytes. As in a NATS server's settings, a kilobyte has 1024.
type byteSize int64

var sizePattern = regexp.MustCompile(`^(?i)([0-9.]+) ?(?:([kmgt])i?)?b?$`)

func (*byteSize) Type() string     { return "SIZE" }
func (s *byteSize) String() string { return strconv.FormatInt(int64(*s), 10) }

func (s *byteSize) Set(text string) error {
	if parts := sizePattern.FindStringSubmatch(text); parts != nil {
		size, err := strconv.ParseFloat(parts[1], 64)
		if parts[2] != "" {
			size = math.Ldexp(size, 10*(1+strings.Index("kmgt", strings.ToLower(parts[2]))))
		}
		if err == nil && size < 1<<62 {
			*s = byteSize(math.Ceil(size))
			return nil
		}
	}
	return fmt.Errorf("%q is not a size, such as 500MB or 10GB", text)
}
