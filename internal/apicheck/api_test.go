package apicheck

import (
	"flag"
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const (
	module = "github.com/foldgraph/foldgraph"
	root   = "../.."
	record = root + "/api.txt"
)

var (
	add = flag.Bool("add", false, "add the new names of the whole packages to api.txt; none is ever removed")
	// whole are the packages that promise every name that they export.
	whole = []string{module, module + "/foldgraphtest", module + "/sqliteindex"}
	// partial are those that promise only what api.txt lists.
	partial = []string{module + "/events", module + "/fold", module + "/graph", module + "/streams"}
	// ourName matches a name of one of those packages.
	ourName = regexp.MustCompile(`\b(foldgraph|foldgraphtest|sqliteindex|events|fold|graph|nodes|streams)\.[A-Z]\w*`)
)

func TestEveryPromiseIsKept(t *testing.T) {
	present := features(t, slices.Concat(whole, partial))
	for _, line := range promised(t) {
		if !slices.Contains(present, line) {
			t.Errorf("this breaks programs that use: %s", line)
		}
	}
}

func TestTheWholePackagesAreRecorded(t *testing.T) {
	recorded := promised(t)
	added := slices.DeleteFunc(features(t, whole), func(line string) bool { return slices.Contains(recorded, line) })
	if *add {
		all := slices.Sorted(slices.Values(append(recorded, added...)))
		if err := os.WriteFile(record, []byte(strings.Join(all, "\n")+"\n"), 0o644); err != nil {
			t.Fatal(err)
		}
		return
	}
	for _, line := range added {
		t.Errorf("new, and a promise once it is released (go test ./internal/apicheck -add): %s", line)
	}
}

func TestAPromiseNamesOnlyPromisedTypes(t *testing.T) {
	lines := promised(t)
	declared := map[string]bool{}
	for _, line := range lines {
		declared[ourName.FindString(line)] = true
	}
	for _, line := range lines {
		if strings.Contains(line, "/internal/") {
			t.Errorf("a user cannot name this internal type: %s", line)
		}
		for _, name := range ourName.FindAllString(line, -1) {
			if !declared[name] {
				t.Errorf("%s is not promised, but this is: %s", name, line)
			}
		}
	}
}

func promised(t *testing.T) []string {
	data, err := os.ReadFile(record)
	if err != nil {
		t.Fatal(err)
	}
	return strings.FieldsFunc(string(data), func(r rune) bool { return r == '\n' || r == '\r' })
}

// features returns a line for each thing that a program can depend on.
func features(t *testing.T, packages []string) (lines []string) {
	for _, importPath := range packages {
		// The test cache knows of the directories that a test reads, and not of those that go list does.
		if _, err := os.ReadDir(root + strings.TrimPrefix(importPath, module)); err != nil {
			t.Fatal(err)
		}
	}
	list := exec.CommandContext(t.Context(), "go", "list", "-export", "-f", "{{.ImportPath}} {{.Export}}")
	list.Args, list.Stderr = append(list.Args, packages...), os.Stderr
	listing, err := list.Output()
	if err != nil {
		t.Fatal(err)
	}
	exports := map[string]string{}
	for line := range strings.Lines(string(listing)) {
		importPath, file, _ := strings.Cut(strings.TrimSpace(line), " ")
		exports[importPath] = file
	}
	open := func(importPath string) (io.ReadCloser, error) { return os.Open(exports[importPath]) }
	imports := importer.ForCompiler(token.NewFileSet(), "gc", open)
	for importPath := range exports {
		pkg, err := imports.Import(importPath)
		if err != nil {
			t.Fatal(err)
		}
		for _, name := range pkg.Scope().Names() {
			if object := pkg.Scope().Lookup(name); object.Exported() {
				lines = append(lines, describe(object)...)
			}
		}
	}
	slices.Sort(lines)
	return lines
}

func describe(object types.Object) []string {
	name := object.Pkg().Name() + "." + object.Name()
	switch object := object.(type) {
	case *types.Const:
		if object.Type() == types.Typ[types.UntypedInt] { // a limit or a format, which may be raised
			return []string{name + " const"}
		}
		return []string{fmt.Sprintf("%s const %s = %s", name, spell(object.Type()), object.Val().ExactString())}
	case *types.TypeName:
		if named, ok := object.Type().(*types.Named); ok && !object.IsAlias() {
			return describeType(spell(named), named)
		}
		return []string{name + " = " + spell(types.Unalias(object.Type()))}
	}
	return []string{name + " " + spell(object.Type())}
}

func describeType(name string, named *types.Named) (lines []string) {
	switch underlying := named.Underlying().(type) {
	case *types.Struct:
		lines = append(lines, name+" struct")
		for i := range underlying.NumFields() {
			if field := underlying.Field(i); field.Exported() {
				line := fmt.Sprintf("%s.%s %s %s", name, field.Name(), spell(field.Type()), underlying.Tag(i))
				lines = append(lines, strings.TrimSpace(line))
			}
		}
	case *types.Interface:
		// One line holds all methods, since a new one breaks those who implement it.
		unexported := func(m *types.Func) bool { return !m.Exported() }
		if !slices.ContainsFunc(slices.Collect(underlying.Methods()), unexported) {
			return []string{name + " " + spell(underlying)}
		}
		lines = append(lines, name+" sealed interface")
	default:
		lines = append(lines, name+" "+spell(underlying))
	}
	for prefix, receiver := range map[string]types.Type{name: named, name + "(*)": types.NewPointer(named)} {
		for method := range types.NewMethodSet(receiver).Methods() {
			if method.Obj().Exported() && (receiver == named || !hasMethod(named, method.Obj().Name())) {
				lines = append(lines, fmt.Sprintf("%s.%s %s", prefix, method.Obj().Name(), spell(method.Type())))
			}
		}
	}
	return lines
}

func hasMethod(t types.Type, name string) bool { return types.NewMethodSet(t).Lookup(nil, name) != nil }

// No caller depends on the name of a parameter, or of an unexported type.
var (
	parameterName  = regexp.MustCompile(`(\(|, )[#~a-z_]\w* `)
	unexportedType = regexp.MustCompile(`\b[a-z]+\.[a-z]\w*([,)]|$)`)
)

func spell(t types.Type) string {
	text := parameterName.ReplaceAllString(types.TypeString(t, qualify), "$1")
	text = unexportedType.ReplaceAllString(text, "_$1")
	if f, ok := t.(*types.Signature); ok && f.Results().Len() == 1 { // only a name puts it in parentheses
		result := spell(f.Results().At(0).Type())
		if start, named := strings.CutSuffix(text, " ("+result+")"); named {
			return start + " " + result
		}
	}
	return text
}

func qualify(pkg *types.Package) string {
	if strings.Contains(pkg.Path(), "/internal/") {
		return pkg.Path()
	}
	return pkg.Name()
}
