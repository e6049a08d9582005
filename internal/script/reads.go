package script

import "go.starlark.net/syntax"

// Reads are the keys of state that it names by a literal. They serve a warning, so some may be missing.
func (s *Script) Reads() []Literal { return s.reads }

func (s *Script) noteReads(body []syntax.Stmt) {
	rebound := false
	walk(body, func(node syntax.Node) bool {
		var key syntax.Expr
		switch node := node.(type) {
		case *syntax.DefStmt, *syntax.LambdaExpr:
			return false // it may have a state of its own
		case *syntax.AssignStmt:
			rebound = rebound || isState(node.LHS)
		case *syntax.IndexExpr:
			if isState(node.X) {
				key = node.Y
			}
		case *syntax.CallExpr:
			if method, ok := node.Fn.(*syntax.DotExpr); ok && isState(method.X) && method.Name.Name == "get" {
				key = argument(node, 0, "key")
			}
		}
		if name, ok := key.(*syntax.Literal); ok && name.Token == syntax.STRING {
			s.reads = append(s.reads, Literal{s.source.locate(name.TokenPos), name.Value.(string)})
		}
		return true
	})
	if rebound {
		s.reads = nil
	}
}

func isState(expr syntax.Expr) bool {
	ident, ok := expr.(*syntax.Ident)
	return ok && ident.Name == "state"
}
