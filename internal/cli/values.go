package cli

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/foldgraph/foldgraph/internal/leaf/clock"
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

// DurationVar adds a flag that takes what [clock.ParseDuration] reads.
func DurationVar(set *pflag.FlagSet, into *time.Duration, name string, value time.Duration, usage string) {
	*into = value
	set.Var((*duration)(into), name, usage)
}

type duration time.Duration

func (*duration) Type() string { return "DURATION" }

func (d *duration) String() string {
	if *d == 0 {
		return ""
	}
	return time.Duration(*d).String()
}

func (d *duration) Set(text string) error {
	parsed, ok := clock.ParseDuration(text)
	if !ok {
		return errors.New("want " + clock.DurationSyntax)
	}
	*d = duration(parsed)
	return nil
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
