package script

import (
	"fmt"
	"slices"

	"go.starlark.net/syntax"
)

// Doubts are what is valid in a script, but probably not meant.
func Doubts(s *Script) []Fault { return s.doubts }

// doubt warns of a body that computes its result and lacks the return. That is
// valid and gives None, so nothing else would tell its author.
func (s *Script) doubt(body []syntax.Stmt) {
	var message string
	last := body[len(body)-1]
	switch last := last.(type) {
	case *syntax.DefStmt:
		message = fmt.Sprintf(
			"%s is defined and never called; a script is the body of a function, so leave out the def line",
			last.Name.Name)
	case *syntax.ExprStmt:
		if slices.ContainsFunc(outcomes(last.X), func(expr syntax.Expr) bool { return isResult(expr, body) }) {
			message = "this value is dropped; in a script of several statements, put return before it"
		}
	}
	if message != "" {
		s.doubts = append(s.doubts, Fault{s.source.locate(syntax.Start(last)), message})
	}
}

// isResult reports whether an expression is there for its value, and not for an effect.
func isResult(expr syntax.Expr, body []syntax.Stmt) bool {
	switch expr := expr.(type) {
	case *syntax.Comprehension:
		return expr.Curly || isResult(expr.Body, body)
	case *syntax.CallExpr:
		name, named := expr.Fn.(*syntax.Ident)
		return named && (isBuiltin("Command", name) || isBuiltin("Send", name) || returnsValue(name.Name, body))
	case *syntax.Ident:
		return !isBuiltin("None", expr)
	}
	return true
}

// returnsValue reports whether body defines a function of that name that ends by returning something.
func returnsValue(name string, body []syntax.Stmt) bool {
	return slices.ContainsFunc(body, func(stmt syntax.Stmt) bool {
		def, isDef := stmt.(*syntax.DefStmt)
		if !isDef || def.Name.Name != name {
			return false
		}
		last, returns := def.Body[len(def.Body)-1].(*syntax.ReturnStmt)
		return returns && last.Result != nil
	})
}
