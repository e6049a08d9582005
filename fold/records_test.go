package fold_test

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/foldgraph/foldgraph/events"
)

func TestEveryRecordTypeIsListedAndDescribed(t *testing.T) {
	source, err := os.ReadFile("../events/record.go")
	if err != nil {
		t.Fatal(err)
	}
	var declared []events.RecordType
	for _, match := range regexp.MustCompile(`RecordType = "(\w+)"`).FindAllSubmatch(source, -1) {
		declared = append(declared, events.RecordType(match[1]))
	}
	if !slices.Equal(declared, events.RecordTypes) {
		t.Errorf("events.RecordTypes has %v, and these are declared: %v", events.RecordTypes, declared)
	}
	format, err := os.ReadFile("../docs/format.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, kind := range declared {
		if !regexp.MustCompile("(?m)^\\| [^|]*`" + string(kind) + "`").Match(format) {
			t.Errorf("docs/format.md has no row for the record type %s", kind)
		}
	}
}

// The simulation is an independent check of the fold, so it reads records for itself.
var mayNameRecordTypes = []string{"../events", "../fold", "../internal/sim"}

func TestOnlyTheFoldLooksAtARecordsType(t *testing.T) {
	files := token.NewFileSet()
	err := filepath.WalkDir("..", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case slices.Contains(mayNameRecordTypes, filepath.ToSlash(path)) || entry.Name() == "node_modules":
			return fs.SkipDir
		case !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go"):
			return nil
		}
		file, err := parser.ParseFile(files, path, nil, parser.SkipObjectResolution)
		if err != nil {
			return err
		}
		for node := range ast.Preorder(file) {
			if namesRecordType(node) {
				t.Errorf("%s names a record type; ask fold.Effects, or a method of events.Header", files.Position(node.Pos()))
			}
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
}

// namesRecordType finds events.TypeCancel, and x.Type == "cancel".
func namesRecordType(node ast.Node) bool {
	return slices.ContainsFunc(events.RecordTypes, func(kind events.RecordType) bool {
		switch node := node.(type) {
		case *ast.SelectorExpr:
			pkg, _ := node.X.(*ast.Ident)
			return pkg != nil && pkg.Name == "events" && strings.EqualFold(node.Sel.Name, fmt.Sprint("Type", kind))
		case *ast.BinaryExpr:
			field, _ := node.X.(*ast.SelectorExpr)
			text, _ := node.Y.(*ast.BasicLit)
			return field != nil && text != nil && field.Sel.Name == "Type" && text.Value == strconv.Quote(string(kind))
		}
		return false
	})
}
