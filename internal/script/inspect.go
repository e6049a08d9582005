package script

import (
	"go.starlark.net/resolve"
	"go.starlark.net/syntax"
)

// inspect finds the literal targets and update keys in a resolved body.
func (s *Script) inspect(body []syntax.Stmt) {
	walk(body, func(node syntax.Node) bool {
		if call := callTo("Send", node); call != nil {
			s.noteTargets(argument(call, 0, "node"))
		} else if call := callTo("Command", node); call != nil {
			s.noteTargets(argument(call, 1, "goto"))
		} else if ident, ok := node.(*syntax.Ident); ok && ident.Name == "reply" {
			s.readsReply = true
		}
		return true
	})
	walk(body, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.DefStmt:
			return false // what a helper returns is not the script's result
		case *syntax.ReturnStmt:
			switch s.role {
			case Router:
				s.noteTargets(node.Result)
			case Node, Response:
				s.noteKeys(node.Result)
			}
		}
		return true
	})
}

func (s *Script) noteTargets(expr syntax.Expr) {
	for _, outcome := range outcomes(expr) {
		var items []syntax.Expr
		switch outcome := outcome.(type) {
		case *syntax.Literal:
			if name, ok := outcome.Value.(string); ok {
				s.targets = append(s.targets, Literal{s.source.locate(outcome.TokenPos), nodeName(name)})
			}
		case *syntax.Ident:
			if isBuiltin(end, outcome) || isBuiltin(abort, outcome) {
				s.targets = append(s.targets, Literal{s.source.locate(outcome.NamePos), outcome.Name})
			}
		case *syntax.ListExpr:
			items = outcome.List
		case *syntax.TupleExpr:
			items = outcome.List
		case *syntax.Comprehension:
			items = []syntax.Expr{outcome.Body}
		case *syntax.BinaryExpr:
			if outcome.Op == syntax.PLUS && (isList(outcome.X) || isList(outcome.Y)) {
				items = []syntax.Expr{outcome.X, outcome.Y}
			}
		}
		for _, item := range items {
			s.noteTargets(item)
		}
	}
}

func (s *Script) noteKeys(expr syntax.Expr) {
	for _, outcome := range outcomes(expr) {
		if call := callTo("Command", outcome); call != nil {
			s.noteKeys(argument(call, 0, "update"))
			continue
		}
		dict, ok := outcome.(*syntax.DictExpr)
		if !ok {
			continue
		}
		for _, entry := range dict.List {
			key, ok := entry.(*syntax.DictEntry).Key.(*syntax.Literal)
			if ok && key.Token == syntax.STRING {
				s.keys = append(s.keys, Literal{s.source.locate(key.TokenPos), key.Value.(string)})
			}
		}
	}
}

// outcomes lists the expressions whose value expr may take as it is.
func outcomes(expr syntax.Expr) []syntax.Expr {
	switch expr := expr.(type) {
	case nil:
		return nil
	case *syntax.ParenExpr:
		return outcomes(expr.X)
	case *syntax.CondExpr:
		return append(outcomes(expr.True), outcomes(expr.False)...)
	case *syntax.BinaryExpr:
		if expr.Op == syntax.AND {
			return outcomes(expr.Y)
		}
		if expr.Op == syntax.OR {
			var truthy []syntax.Expr
			for _, outcome := range outcomes(expr.X) {
				if literal, ok := outcome.(*syntax.Literal); !ok || literal.Value != "" {
					truthy = append(truthy, outcome)
				}
			}
			return append(truthy, outcomes(expr.Y)...)
		}
	}
	return []syntax.Expr{expr}
}

func isList(expr syntax.Expr) bool {
	switch expr.(type) {
	case *syntax.ListExpr, *syntax.Comprehension:
		return true
	}
	return false
}

// isBuiltin reports whether node is that name, and the script has not rebound it.
func isBuiltin(name string, node syntax.Node) bool {
	ident, ok := node.(*syntax.Ident)
	if !ok || ident.Name != name {
		return false
	}
	binding, ok := ident.Binding.(*resolve.Binding)
	return ok && (binding.Scope == resolve.Predeclared || binding.Scope == resolve.Universal)
}

func callTo(builtin string, node syntax.Node) *syntax.CallExpr {
	if call, ok := node.(*syntax.CallExpr); ok && isBuiltin(builtin, call.Fn) {
		return call
	}
	return nil
}

// argument returns what a call passes for a parameter, or nil.
func argument(call *syntax.CallExpr, index int, name string) syntax.Expr {
	for i, arg := range call.Args {
		if named, ok := arg.(*syntax.BinaryExpr); ok && named.Op == syntax.EQ {
			if named.X.(*syntax.Ident).Name == name {
				return named.Y
			}
		} else if spread, ok := arg.(*syntax.UnaryExpr); i == index || ok && spread.Op == syntax.STARSTAR {
			return arg
		}
	}
	return nil
}

func walk(body []syntax.Stmt, visit func(syntax.Node) bool) {
	for _, stmt := range body {
		syntax.Walk(stmt, visit)
	}
}
