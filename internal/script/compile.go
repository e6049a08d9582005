package script

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"go.starlark.net/resolve"
	"go.starlark.net/starlark"
	"go.starlark.net/syntax"
)

// maxSourceBytes also bounds how deep the compiler recurses.
const maxSourceBytes = 1 << 20

// mainName is the function that holds a script. Like the names of the guards,
// no script can spell it.
const mainName = "$script"

var dialect = &syntax.FileOptions{Set: true, While: true, Recursion: true}

// Script is a compiled script. It exports no field, since graph.Script would publish it.
type Script struct {
	targets, keys []Literal
	callbacks     []Literal
	reads         []Literal
	readsReply    bool
	doubts        []Fault

	source Source
	role   Role
	start  syntax.Position // of its first statement
	main   starlark.Value

	format1 bool
}

// InFormat1 returns the script as format 1 ran it: with Starlark's own printing,
// and with no decimals.
func (s *Script) InFormat1() *Script {
	old := *s
	old.format1 = true
	return &old
}

// Targets are the nodes that it names by a literal: in Send, in a Command's
// goto, or as a router's result. Either spelling of the end is "END".
func (s *Script) Targets() []Literal { return s.targets }

// Keys are the fields that the updates it returns name by a literal.
func (s *Script) Keys() []Literal { return s.keys }

// ReadsReply reports that it mentions reply.
func (s *Script) ReadsReply() bool { return s.readsReply }

// Compile checks and compiles a function body, or one expression. It returns
// either a script or its faults.
func Compile(source Source, role Role) (*Script, []Fault) {
	s := &Script{source: source, role: role}
	if err := s.compile(); err != nil {
		return nil, s.faults(err)
	}
	return s, nil
}

func (s *Script) compile() error {
	scope, known := scopes[s.role]
	switch {
	case !known:
		return fmt.Errorf("no script has the role %q", s.role)
	case len(s.source.Text) > maxSourceBytes:
		return fmt.Errorf("the script is longer than the limit of %d MiB; pass data as input", maxSourceBytes>>20)
	case !utf8.ValidString(s.source.Text):
		return errors.New("the script is not valid UTF-8")
	}
	body, err := parse(s.source.Text)
	if err != nil {
		return err
	}
	s.start = syntax.Start(body[0])
	if err := resolve.File(wrap(body, scope.params), scope.names.Has, starlark.Universe.Has); err != nil {
		return explainNames(err, body, s.role)
	}
	if err := refuseClock(body); err != nil {
		return err
	}
	s.inspect(body)
	s.noteCallbacks(body)
	s.noteReads(body)
	s.doubt(body)

	// A tree can be resolved only once, so the guards go into a fresh one.
	body, err = parse(s.source.Text)
	if err != nil {
		return err
	}
	guardStatements(body)
	program, err := starlark.FileProgram(wrap(body, slices.Concat(guardNames(), scope.params)), scope.names.Has)
	if err != nil {
		return err
	}
	globals, err := program.Init(new(starlark.Thread), scope.names)
	s.main = globals[mainName]
	return err
}

// parse returns a script as the statements of a function; there is at least one.
func parse(text string) ([]syntax.Stmt, error) {
	body, err := parseBody(text)
	if err != nil || continuesExpression(body) {
		if expr := parseExpression(text); expr != nil {
			body, err = []syntax.Stmt{&syntax.ExprStmt{X: expr}}, nil
		}
	}
	if err != nil {
		return nil, err
	}
	if len(body) == 0 {
		return nil, errors.New("the script is empty; to do nothing, write None")
	}
	if only, ok := body[0].(*syntax.ExprStmt); ok && len(body) == 1 {
		body[0] = &syntax.ReturnStmt{Return: syntax.Start(only), Result: only.X}
	}
	return body, nil
}

// parseBody also takes a body that is indented as a whole. It never changes the
// text's indentation, which would alter a string of several lines.
func parseBody(text string) ([]syntax.Stmt, error) {
	if !isIndented(text) {
		file, err := dialect.Parse("", text, 0)
		if err != nil {
			return nil, err
		}
		return file.Stmts, nil
	}
	file, err := dialect.Parse("", syntax.FilePortion{Content: []byte("if True:\n" + text + "\n"), FirstCol: 1}, 0)
	if err != nil {
		return nil, err
	}
	if len(file.Stmts) > 1 {
		return nil, syntax.Error{Pos: syntax.Start(file.Stmts[1]), Msg: "this line is indented less than the first"}
	}
	return file.Stmts[0].(*syntax.IfStmt).True, nil
}

func isIndented(text string) bool {
	for line := range strings.Lines(text) {
		if code := strings.TrimSpace(line); code != "" && code[0] != '#' {
			return line[0] == ' ' || line[0] == '\t'
		}
	}
	return false
}

// parseExpression reads text as if it stood in parentheses, so lines may break
// anywhere. It returns nil if that is not one expression.
func parseExpression(text string) syntax.Expr {
	expr, _ := dialect.ParseExpr("", syntax.FilePortion{Content: []byte("(" + text + "\n)"), FirstLine: 1}, 0)
	if paren, ok := expr.(*syntax.ParenExpr); ok {
		return paren.X
	}
	return nil
}

// continuesExpression spots "a" on one line and "+ b" on the next, which parses
// as two statements that do nothing.
func continuesExpression(body []syntax.Stmt) bool {
	return len(body) > 1 && slices.ContainsFunc(body[1:], func(stmt syntax.Stmt) bool {
		signed := false
		if line, ok := stmt.(*syntax.ExprStmt); ok {
			syntax.Walk(line, func(node syntax.Node) bool {
				sign, ok := node.(*syntax.UnaryExpr)
				signed = signed || ok && sign.Op != syntax.NOT && sign.OpPos == syntax.Start(line)
				return !signed
			})
		}
		return signed
	})
}

func wrap(body []syntax.Stmt, params []string) *syntax.File {
	at := syntax.Start(body[0])
	def := &syntax.DefStmt{Def: at, Name: &syntax.Ident{NamePos: at, Name: mainName}, Body: body}
	for _, name := range params {
		def.Params = append(def.Params, &syntax.Ident{NamePos: at, Name: name})
	}
	return &syntax.File{Stmts: []syntax.Stmt{def}, Options: dialect}
}

func (s *Script) faults(err error) (faults []Fault) {
	if bad, ok := errors.AsType[syntax.Error](err); ok {
		bad = explainSyntax(bad, s.source.Text)
		return []Fault{{s.source.locate(bad.Pos), bad.Msg}}
	}
	list, ok := errors.AsType[resolve.ErrorList](err)
	if !ok {
		return []Fault{{s.source.locate(s.start), err.Error()}}
	}
	for _, bad := range list {
		faults = append(faults, Fault{s.source.locate(bad.Pos), bad.Msg})
	}
	return faults
}
