package graph

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/leaf/phrase"
)

const (
	formURL          = "form:///form"
	maxProblemsBytes = 1 << 10
	maxFormDigits    = 1000
)

func (s section) readForm() any {
	form := s.body.get("form").value()
	s.lintSchema("form", form, "a form")
	return form
}

// lintSchema reports why the value under a key is no JSON Schema. noun names it in the advice.
func (s section) lintSchema(key string, schema any, noun string) {
	if s.stored {
		return
	}
	it := s.body.get(key)
	_, err := compileForm(schema)
	invalid, isInvalid := errors.AsType[*jsonschema.SchemaValidationError](err)
	remote, isRemote := errors.AsType[*jsonschema.LoadURLError](err)
	switch {
	case isInvalid:
		first := problemsIn(invalid.Err)[0]
		s.lint(it.find(first.path).at, "%s%s; mend it, since %s is a JSON Schema", key, first, noun)
	case isRemote:
		s.lint(it.at, "%s: it refers to %q, and nothing outside it is read; put that under its $defs", key, remote.URL)
	case err != nil:
		cause := strings.ReplaceAll(err.Error(), formURL, "")
		s.lint(it.at, "%s: %v; mend it, since %s is a JSON Schema", key, cause, noun)
	}
}

// find follows a path of keys and indexes as far as it leads.
func (it *item) find(path []string) *item {
	for _, key := range path {
		inner := it.get(key)
		if index, err := strconv.Atoi(key); err == nil && index >= 0 && index < len(it.items) {
			inner = it.items[index]
		}
		if inner == nil {
			break
		}
		it = inner
	}
	return it
}

// CheckForm says how an answer's data does not fit an approval's form.
func CheckForm(form, data any) error { return checkSchema(form, "data", data) }

func checkSchema(form any, what string, data any) error {
	schema, err := compileForm(form)
	if err != nil {
		return err
	}
	instance, err := forValidator(data)
	if err != nil {
		return err
	}
	err = schema.Validate(instance)
	if err == nil {
		return nil
	}
	var texts []string
	for _, p := range problemsIn(err) {
		texts = append(texts, what+p.String())
	}
	return errors.New(phrase.Clip(strings.Join(texts, "; "), maxProblemsBytes))
}

// compileForm reads no file and no address, so a form means the same in every process.
func compileForm(form any) (*jsonschema.Schema, error) {
	document, err := forValidator(form)
	if err != nil {
		return nil, err
	}
	compiler := jsonschema.NewCompiler()
	compiler.DefaultDraft(jsonschema.Draft2020)
	compiler.UseLoader(jsonschema.SchemeURLLoader{})
	if err := compiler.AddResource(formURL, document); err != nil {
		return nil, err
	}
	return compiler.Compile(formURL)
}

// forValidator gives a value in the library's types, with every digit of its numbers.
func forValidator(value any) (any, error) {
	if hasExtremeNumber(value) {
		return nil, fmt.Errorf("it has a number of over %d digits, or one too close to 0 to compare", maxFormDigits)
	}
	text, err := events.AppendValue(nil, value)
	if err != nil {
		return nil, err
	}
	return jsonschema.UnmarshalJSON(bytes.NewReader(text))
}

// hasExtremeNumber finds those that the library cannot turn into a fraction.
func hasExtremeNumber(value any) bool {
	switch v := value.(type) {
	case events.Decimal:
		return v.Float() == 0 || len(v.String()) > maxFormDigits
	case []any:
		return slices.ContainsFunc(v, hasExtremeNumber)
	case map[string]any:
		return slices.ContainsFunc(slices.Collect(maps.Values(v)), hasExtremeNumber)
	}
	return false
}

// problem is one way in which a value fails a schema.
type problem struct {
	path []string
	text string
}

func (p problem) String() string {
	return fmt.Sprintf("%s: %s", strings.Join(append([]string{""}, p.path...), "."), p.text)
}

// problemsIn lists the innermost causes of a failed validation, in a fixed order. There is at least one.
func problemsIn(err error) (problems []problem) {
	failure, ok := errors.AsType[*jsonschema.ValidationError](err)
	if !ok {
		return []problem{{text: err.Error()}}
	}
	if len(failure.Causes) == 0 {
		text := failure.ErrorKind.LocalizedString(message.NewPrinter(language.English))
		return []problem{{failure.InstanceLocation, text}}
	}
	for _, cause := range failure.Causes {
		problems = append(problems, problemsIn(cause)...)
	}
	slices.SortStableFunc(problems, func(a, b problem) int {
		return cmp.Or(slices.Compare(a.path, b.path), cmp.Compare(b.text, a.text))
	})
	return problems
}
