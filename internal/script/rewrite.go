package script

import (
	"slices"

	"go.starlark.net/syntax"
)

// guardStatements rewrites statements in place, so that costly operations pass
// through the guards.
func guardStatements(body []syntax.Stmt) {
	for _, stmt := range body {
		switch stmt := stmt.(type) {
		case *syntax.AssignStmt:
			if name, ok := stmt.LHS.(*syntax.Ident); ok && stmt.Op == syntax.LTLT_EQ {
				// A shift takes no stand-in, so only its result can be charged.
				left := &syntax.Ident{NamePos: name.NamePos, Name: name.Name}
				stmt.Op = syntax.EQ
				stmt.RHS = &syntax.BinaryExpr{X: left, OpPos: stmt.OpPos, Op: syntax.LTLT, Y: stmt.RHS}
			}
			guardTarget(stmt.LHS)
			stmt.RHS = guardRight(stmt.Op, guardExpr(stmt.RHS), stmt.OpPos)
			if stmt.Op == syntax.PERCENT_EQ {
				stmt.Op, stmt.RHS = syntax.MINUS_EQ, takeOver(syntax.PERCENT, stmt.RHS, stmt.OpPos)
			}
		case *syntax.DefStmt:
			guardArguments(stmt.Params, false)
			guardStatements(stmt.Body)
		case *syntax.ExprStmt:
			stmt.X = guardExpr(stmt.X)
		case *syntax.ForStmt:
			guardTarget(stmt.Vars)
			stmt.X = guardLazy(stmt.X)
			guardStatements(stmt.Body)
		case *syntax.WhileStmt:
			stmt.Cond = guardExpr(stmt.Cond)
			guardStatements(stmt.Body)
		case *syntax.IfStmt:
			stmt.Cond = guardExpr(stmt.Cond)
			guardStatements(stmt.True)
			guardStatements(stmt.False)
		case *syntax.ReturnStmt:
			stmt.Result = guardExpr(stmt.Result)
		}
	}
}

// guardTarget rewrites what is assigned to.
func guardTarget(target syntax.Expr) {
	var parts []syntax.Expr
	switch target := target.(type) {
	case *syntax.IndexExpr:
		target.X = through(guardStore, guardLazy(target.X), target.Lbrack)
		target.Y = guardExpr(target.Y)
	case *syntax.DotExpr:
		target.X = guardExpr(target.X)
	case *syntax.ParenExpr:
		parts = []syntax.Expr{target.X}
	case *syntax.ListExpr:
		parts = target.List
	case *syntax.TupleExpr:
		parts = target.List
	}
	for _, part := range parts {
		guardTarget(part)
	}
}

func guardExpr(expr syntax.Expr) syntax.Expr {
	switch e := expr.(type) {
	case *syntax.Ident:
		if e.Name == "state" {
			return through(guardWhole, e, e.NamePos)
		}
	case *syntax.Literal:
		if e.Token == syntax.FLOAT && isLongDecimal(e.Raw) {
			e.Token, e.Value = syntax.STRING, e.Raw
			return through(guardDecimal, e, e.TokenPos)
		}
	case *syntax.BinaryExpr:
		return guardBinary(e)
	case *syntax.CallExpr:
		guardCallExpr(e)
	case *syntax.Comprehension:
		return guardComprehension(e)
	case *syntax.CondExpr:
		e.Cond, e.True, e.False = guardExpr(e.Cond), guardExpr(e.True), guardExpr(e.False)
	case *syntax.DictEntry:
		e.Key, e.Value = guardExpr(e.Key), guardExpr(e.Value)
	case *syntax.DotExpr:
		if e.Name.Name == "get" || e.Name.Name == "keys" {
			e.X = guardLazy(e.X)
		} else {
			e.X = guardExpr(e.X)
		}
	case *syntax.IndexExpr:
		e.X, e.Y = guardLazy(e.X), guardExpr(e.Y)
	case *syntax.LambdaExpr:
		guardArguments(e.Params, false)
		e.Body = guardExpr(e.Body)
		return through(guardMade, e, e.Lambda)
	case *syntax.ParenExpr:
		e.X = guardExpr(e.X)
	case *syntax.UnaryExpr:
		e.X = guardExpr(e.X)
	case *syntax.SliceExpr:
		e.X, e.Lo, e.Hi, e.Step = guardExpr(e.X), guardExpr(e.Lo), guardExpr(e.Hi), guardExpr(e.Step)
		if e.Step == nil {
			return through(guardSlice, e, e.Lbrack)
		}
		return through(guardMade, e, e.Lbrack)
	case *syntax.DictExpr:
		return guardDisplay(e, e.List)
	case *syntax.ListExpr:
		return guardDisplay(e, e.List)
	case *syntax.TupleExpr:
		return guardDisplay(e, e.List)
	}
	return expr
}

// guardLazy rewrites an operand for which the lazy view of the state will do.
// Everywhere else the state becomes a real dict, so it cannot be told from one.
func guardLazy(expr syntax.Expr) syntax.Expr {
	if isName(expr) {
		return expr
	}
	return guardExpr(expr)
}

func guardDisplay(display syntax.Expr, items []syntax.Expr) syntax.Expr {
	at := syntax.Start(display)
	for i, item := range items {
		items[i] = guardExpr(item)
	}
	return through(guardMade, display, at)
}

func guardBinary(e *syntax.BinaryExpr) syntax.Expr {
	switch e.Op {
	case syntax.IN, syntax.NOT_IN:
		cheap := isConstant(e.X)
		e.X, e.Y = guardExpr(e.X), through(guardSearch, guardLazy(e.Y), e.OpPos)
		if !cheap {
			e.X = through(guardCompare, e.X, e.OpPos)
		}
	case syntax.EQL, syntax.NEQ, syntax.LT, syntax.LE, syntax.GT, syntax.GE:
		cheap := isConstant(e.X) || isConstant(e.Y)
		e.X, e.Y = guardExpr(e.X), guardExpr(e.Y)
		if !cheap {
			e.Y = through(guardCompare, e.Y, e.OpPos)
		}
	default:
		e.X, e.Y = guardExpr(e.X), guardRight(e.Op, guardExpr(e.Y), e.OpPos)
	}
	makesValue := e.Op == syntax.PERCENT && !isNumber(e.Y) || e.Op == syntax.LTLT
	if slices.Contains(takenOver[:], e.Op) {
		e.Op, e.Y = syntax.MINUS, takeOver(e.Op, e.Y, e.OpPos)
	}
	if makesValue {
		return through(guardMade, e, e.OpPos)
	}
	return e
}

// takeOver puts an [operator] in place of a right operand.
func takeOver(op syntax.Token, right syntax.Expr, at syntax.Position) syntax.Expr {
	return through(guardOperator+guardID(slices.Index(takenOver[:], op)), right, at)
}

// guardRight guards the right operand of an operator or an augmented assignment.
func guardRight(op syntax.Token, right syntax.Expr, at syntax.Position) syntax.Expr {
	if op == syntax.STAR || op == syntax.STAR_EQ {
		return through(guardOperand, right, at)
	}
	if isNumber(right) {
		return right
	}
	switch op {
	case syntax.PLUS, syntax.MINUS, syntax.MINUS_EQ, syntax.PIPE, syntax.AMP, syntax.AMP_EQ, syntax.CIRCUMFLEX,
		syntax.CIRCUMFLEX_EQ:
		return through(guardLinear, right, at)
	case syntax.PLUS_EQ, syntax.PIPE_EQ:
		return through(guardInPlace, right, at)
	case syntax.PERCENT, syntax.PERCENT_EQ:
		return through(guardPrint, right, at)
	}
	return right
}

func guardCallExpr(call *syntax.CallExpr) {
	if name, ok := call.Fn.(*syntax.Ident); !ok || name.Name != "len" || len(call.Args) != 1 || !isName(call.Args[0]) {
		guardArguments(call.Args, true)
	}
	call.Fn = through(guardCall, guardExpr(call.Fn), call.Lparen)
}

// guardArguments rewrites a call's arguments, or the defaults among parameters.
func guardArguments(args []syntax.Expr, isCall bool) {
	for i, arg := range args {
		named, isBinary := arg.(*syntax.BinaryExpr)
		spread, isUnary := arg.(*syntax.UnaryExpr)
		switch {
		case isBinary && named.Op == syntax.EQ:
			named.Y = guardExpr(named.Y)
			if isCall && named.X.(*syntax.Ident).Name == "key" {
				named.Y = through(guardCall, named.Y, named.OpPos)
			}
		case !isCall:
		case isUnary && (spread.Op == syntax.STAR || spread.Op == syntax.STARSTAR):
			spread.X = through(guardMade, guardExpr(spread.X), spread.OpPos)
		default:
			args[i] = guardExpr(arg)
		}
	}
}

func guardComprehension(e *syntax.Comprehension) syntax.Expr {
	for _, clause := range e.Clauses {
		switch clause := clause.(type) {
		case *syntax.ForClause:
			guardTarget(clause.Vars)
			clause.X = guardLazy(clause.X)
		case *syntax.IfClause:
			clause.Cond = guardExpr(clause.Cond)
		}
	}
	e.Body = guardExpr(e.Body)
	if entry, ok := e.Body.(*syntax.DictEntry); ok {
		entry.Key = through(guardEntry, entry.Key, entry.Colon)
	} else {
		e.Body = through(guardItem, e.Body, e.Lbrack)
	}
	return through(guardEntry, e, e.Lbrack)
}

// through returns guard[expr]. Indexing costs a fraction of a call: it needs no
// frame and no argument list.
func through(guard guardID, expr syntax.Expr, at syntax.Position) syntax.Expr {
	return &syntax.IndexExpr{X: &syntax.Ident{NamePos: at, Name: guard.name()}, Lbrack: at, Y: expr, Rbrack: at}
}

func isName(expr syntax.Expr) bool {
	_, ok := expr.(*syntax.Ident)
	return ok
}

func isNumber(expr syntax.Expr) bool {
	literal, ok := expr.(*syntax.Literal)
	return ok && (literal.Token == syntax.INT || literal.Token == syntax.FLOAT)
}

// isConstant reports whether comparing anything with expr takes little time.
func isConstant(expr syntax.Expr) bool {
	switch expr := expr.(type) {
	case *syntax.Literal:
		return true
	case *syntax.ListExpr:
		return len(expr.List) == 0
	case *syntax.DictExpr:
		return len(expr.List) == 0
	}
	return false
}
