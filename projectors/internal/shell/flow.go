package shell

import (
	"errors"
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/paddock-sandbox/paddock/internal/shellparse"
)

const maxUnrolled = 64 // items of a for loop that are followed one by one

type function struct {
	body    *syntax.Stmt
	running bool
}

// script follows a piece of shell code.
func (a *analysis) script(code string, s state) outcome {
	if computed(code) {
		a.hidden("shell code is computed when the command runs")
		code = strings.ReplaceAll(code, Unknown, "${_unknown}")
	}
	if !a.spend(len(code) / 256) {
		return either(s)
	}
	stmts, err := shellparse.Statements(code, syntax.LangBash)
	if errors.Is(err, shellparse.ErrTooDeep) {
		a.effects = append(a.effects, Effect{Kind: Excessive, Why: err.Error()})
	} else if err != nil {
		if zsh, zshErr := shellparse.Statements(code, syntax.LangZsh); zshErr == nil {
			stmts = zsh
		}
		// A shell still runs the lines before a syntax error.
		a.hidden("it is not valid bash (" + err.Error() + ")")
	}
	return a.list(stmts, s)
}

func (a *analysis) list(stmts []*syntax.Stmt, s state) outcome {
	result := either(s)
	for _, stmt := range stmts {
		if next := result.merged(); len(next.dirs) > 0 {
			s = next // code that seems unreachable is judged all the same
		}
		result = a.stmt(stmt, s)
	}
	return result
}

func (a *analysis) stmt(stmt *syntax.Stmt, s state) outcome {
	defer a.ascend()
	if !a.descend() || stmt == nil {
		return either(s)
	}
	var result outcome
	for _, dir := range s.dirs {
		c := a.at(s.in(dir))
		for _, redirect := range stmt.Redirs {
			c.redirect(redirect)
		}
		if simple, ok := stmt.Cmd.(*syntax.CallExpr); ok {
			result = result.merge(c.simple(simple))
		}
	}
	if _, ok := stmt.Cmd.(*syntax.CallExpr); !ok {
		result = a.compound(stmt.Cmd, s)
	}
	if len(a.traps) > 0 {
		a.sinceTrap = a.sinceTrap.merge(s).merge(result.merged())
	}
	switch {
	case stmt.Background || stmt.Coprocess || stmt.Disown:
		return either(s)
	case stmt.Negated:
		return outcome{result.failed, result.ok}
	}
	return result
}

func (a *analysis) compound(command syntax.Command, s state) outcome {
	switch node := command.(type) {
	case nil:
	case *syntax.Block:
		return a.list(node.Stmts, s)
	case *syntax.Subshell:
		a.list(node.Stmts, s)
	case *syntax.BinaryCmd:
		return a.binary(node, s)
	case *syntax.IfClause:
		return a.conditional(node, s)
	case *syntax.WhileClause:
		return a.loop(slices.Concat(node.Cond, node.Do), s)
	case *syntax.ForClause:
		return a.forLoop(node, s)
	case *syntax.CaseClause:
		a.substitutions(node.Word, s)
		for _, item := range node.Items {
			for _, pattern := range item.Patterns {
				a.substitutions(pattern, s)
			}
			s = s.merge(a.list(item.Stmts, s).merged())
		}
	case *syntax.TimeClause:
		return a.stmt(node.Stmt, s)
	case *syntax.CoprocClause:
		a.stmt(node.Stmt, s)
	case *syntax.FuncDecl:
		if node.Name != nil {
			a.functions[node.Name.Value] = function{body: node.Body}
		}
		a.stmt(node.Body, withArguments(s, nil)) // it may be called in ways that are not seen
	case *syntax.DeclClause:
		return either(a.declare(node, s))
	case *syntax.TestClause:
		a.substitutions(node, s)
	default: // arithmetic
		a.substitutions(node, s)
		return either(forgetNamed(node, s))
	}
	return either(s)
}

func (a *analysis) binary(node *syntax.BinaryCmd, s state) outcome {
	// A long chain nests to the left, without being deep in any real sense.
	a.depth--
	left := a.stmt(node.X, s)
	a.depth++
	switch node.Op {
	case syntax.AndStmt:
		right := a.stmt(node.Y, orElse(left.ok, s))
		return outcome{right.ok, right.failed.merge(left.failed)}
	case syntax.OrStmt:
		right := a.stmt(node.Y, orElse(left.failed, s))
		if len(left.failed.dirs) == 0 {
			return left
		}
		return outcome{right.ok.merge(left.ok), right.failed}
	}
	defer func(outer bool) { a.piped = outer }(a.piped)
	a.piped = true
	// zsh runs the end of a pipeline in the shell itself; bash does not.
	return either(s.merge(a.stmt(node.Y, s).merged()))
}

func orElse(s, fallback state) state {
	if len(s.dirs) == 0 {
		return fallback
	}
	return s
}

func (a *analysis) conditional(node *syntax.IfClause, s state) outcome {
	if node == nil {
		return either(s)
	}
	if len(node.Cond) == 0 {
		return a.list(node.Then, s)
	}
	condition := a.list(node.Cond, s)
	return a.list(node.Then, orElse(condition.ok, s)).merge(a.conditional(node.Else, orElse(condition.failed, s)))
}

// loop follows a body until a further round teaches nothing new.
func (a *analysis) loop(body []*syntax.Stmt, s state) outcome {
	for a.spend(1) {
		next := a.round(body, s).merge(s)
		if !slices.Equal(next.dirs, s.dirs) {
			next = next.in(Unknown)
		}
		if next.equal(s) {
			break
		}
		s = next
	}
	return either(s)
}

// round follows a loop's body once. A break or continue may end it at any such command.
func (a *analysis) round(body []*syntax.Stmt, s state) state {
	outer := a.leaving
	a.leaving = state{}
	end := a.list(body, s).merged().merge(a.leaving)
	a.leaving = outer.merge(a.leaving)
	return orElse(end, s)
}

func (a *analysis) forLoop(node *syntax.ForClause, s state) outcome {
	iter, ok := node.Loop.(*syntax.WordIter)
	if !ok {
		a.substitutions(node.Loop, s)
		return a.loop(node.Do, forgetNamed(node.Loop, s))
	}
	var items []string
	for _, dir := range s.dirs {
		items = append(items, a.at(s.in(dir)).fields(iter.Items)...)
	}
	if len(items) == 0 || len(items) > maxUnrolled || node.Select || slices.ContainsFunc(items, computed) {
		return a.loop(node.Do, s.set(iter.Name.Value, ""))
	}
	for _, item := range items {
		s = s.merge(a.round(node.Do, s.set(iter.Name.Value, item)))
	}
	return either(s)
}

func (a *analysis) declare(node *syntax.DeclClause, s state) state {
	for _, assign := range node.Args {
		switch {
		case assign.Name != nil && !assign.Naked:
			s = a.at(s).assign(assign, s)
		case assign.Name != nil:
			if node.Variant.Value != "export" {
				s = s.set(assign.Name.Value, "")
			}
		default: // an option, or a name that is computed
			a.substitutions(assign, s)
			if option := assign.Value.Lit(); !strings.HasPrefix(option, "-") {
				s = s.forget()
			} else if strings.ContainsAny(option, "nilu") {
				a.untracked = true // references and conversions change what an assignment means
			}
		}
	}
	return s
}

// callFunction follows a call of a function that the command line defined.
func (a *analysis) callFunction(name string, args []string, s state) outcome {
	called := a.functions[name]
	if called.running {
		return either(s.forget().in(Unknown))
	}
	a.functions[name] = function{called.body, true}
	after := a.round([]*syntax.Stmt{called.body}, withArguments(s, args))
	a.functions[name] = called
	// Its variables may be local, and its definition may have been conditional.
	return either(withArguments(after, nil).merge(s))
}

func withArguments(s state, args []string) state {
	for i := range 9 {
		name, value := strconv.Itoa(i+1), ""
		if i < len(args) && !slices.ContainsFunc(args[:i], computed) {
			value = args[i]
		}
		if _, known := s.vars[name]; known || value != "" {
			s = s.set(name, value)
		}
	}
	return s
}

// forgetNamed drops each variable that arithmetic mentions, since it may assign to it.
func forgetNamed(node syntax.Node, s state) state {
	syntax.Walk(node, func(node syntax.Node) bool {
		if lit, ok := node.(*syntax.Lit); ok && s.get(lit.Value) != Unknown {
			s = s.set(lit.Value, "")
		}
		return true
	})
	return s
}

// substitutions follows the commands nested in a node whose value is of no interest.
func (a *analysis) substitutions(node syntax.Node, s state) {
	syntax.Walk(node, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.CmdSubst:
			a.list(node.Stmts, s)
		case *syntax.ProcSubst:
			a.list(node.Stmts, s)
		case *syntax.ExtGlob:
			if strings.Contains(node.Pattern.Value, "$(") || strings.Contains(node.Pattern.Value, "`") {
				a.hidden("a pattern holds a command")
			}
		default:
			return true
		}
		return false
	})
}
