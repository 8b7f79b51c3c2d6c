package shell

import (
	"path"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/paddock-sandbox/paddock/projectors/internal/filetree"
)

// A call is one simple command, in one of the folders where it may run.
type call struct {
	*analysis
	state   state
	dir     string
	stdin   string // the text of its here-document, or Unknown
	name    string // of the program
	running int    // the index of its Run effect
}

func (a *analysis) at(s state) *call {
	dir := Unknown
	if len(s.dirs) == 1 {
		dir = s.dirs[0]
	}
	return &call{analysis: a, state: s, dir: dir, stdin: Unknown, name: "a redirection"}
}

// in is the same call in another folder.
func (c *call) in(dir string) *call {
	moved := *c
	moved.dir = c.abs(dir)
	moved.state = c.state.in(moved.dir)
	return &moved
}

func (c *call) abs(name string) string {
	if abs := filetree.Join(c.dir, name); !computed(abs) {
		return abs
	}
	return Unknown
}

// affect records an effect on a path as the command line spells it.
func (c *call) affect(e Effect) {
	if oneOf(e.Path, "/dev/null /dev/zero /dev/full /dev/stdin /dev/stdout /dev/stderr /dev/tty /dev/fd/1 /dev/fd/2 "+pipePath) && e.Kind != Script || e.Path == "" {
		return
	}
	spelled := e.Path
	if e.Like != "" {
		e.Like = c.abs(e.Like)
	}
	switch e.Path = c.abs(e.Path); {
	case !computed(e.Path) && !computed(e.Like):
		c.removed = c.removed || e.Kind == Delete
		c.effects = append(c.effects, e)
	case e.Kind == Read:
	case computed(spelled) || computed(e.Like):
		c.opaque("a path given to " + c.name + " is computed when the command runs")
	default:
		c.opaque("the folder that " + spelled + " is relative to is computed when the command runs")
	}
}

func (c *call) each(kind Kind, names ...string) {
	for _, name := range names {
		c.affect(Effect{Kind: kind, Path: name})
	}
}

// tree affects a path and, if recursive, all below it.
func (c *call) tree(kind Kind, name string, recursive bool) {
	e := Effect{Kind: kind, Path: name, NoFollow: kind == Delete}
	if recursive {
		e.Like = name
	}
	c.affect(e)
}

func (c *call) isDir(name string) bool {
	abs := c.abs(name)
	return !computed(abs) && (c.made[path.Clean(abs)] || c.Tree.IsDir(abs))
}

func (c *call) redirect(r *syntax.Redirect) {
	switch r.Op {
	case syntax.Hdoc, syntax.DashHdoc:
		c.stdin = ""
		if r.Hdoc != nil {
			c.substitutions(r.Hdoc, c.state)
			escapable := "$`\\"
			if delimiter := r.Word.Lit(); delimiter == "" || strings.Contains(delimiter, `\`) {
				escapable = ""
			}
			c.stdin = c.quoted(r.Hdoc.Parts, escapable)
		}
		return
	case syntax.WordHdoc:
		c.stdin = c.text(r.Word)
		return
	}
	for _, target := range c.fields([]*syntax.Word{r.Word}) {
		switch {
		case r.Op == syntax.RdrIn || r.Op == syntax.DplIn:
			c.stdin = Unknown
			c.each(Read, target)
		case r.Op == syntax.DplOut && strings.Trim(target, "0123456789-") == "":
		case strings.HasPrefix(target, "/dev/tcp/"): // bash's own name for a connection
		default:
			c.each(Write, target)
		}
	}
}

func (c *call) simple(node *syntax.CallExpr) outcome {
	argv := c.fields(node.Args)
	assigned := c.state
	for _, assign := range node.Assigns {
		if len(argv) == 0 || assign.Name.Value != "IFS" { // `IFS= read` is for that command only
			assigned = c.at(assigned).assign(assign, assigned)
		} else {
			c.substitutions(assign, c.state)
		}
	}
	if len(argv) == 0 {
		return either(assigned)
	}
	before := c.state
	c.state = assigned
	result := c.run(argv)
	// Whether an assignment before a command outlasts it depends on the shell.
	for _, assign := range node.Assigns {
		if name := assign.Name.Value; before.get(name) != assigned.get(name) {
			result = outcome{result.ok.set(name, ""), result.failed.set(name, "")}
		}
	}
	return result
}

func (c *call) assign(assign *syntax.Assign, s state) state {
	if assign.Append || assign.Index != nil || assign.Array != nil {
		c.substitutions(assign, s)
		return c.setVariable(assign.Name.Value, Unknown, s)
	}
	return c.setVariable(assign.Name.Value, c.text(assign.Value), s)
}

// setVariable also follows the variables that make other programs run something.
func (c *call) setVariable(name, value string, s state) state {
	switch {
	case value == "":
	case oneOf(name, "PAGER GIT_PAGER MANPAGER EDITOR VISUAL GIT_EDITOR GIT_SEQUENCE_EDITOR GIT_EXTERNAL_DIFF GIT_SSH_COMMAND PROMPT_COMMAND"):
		c.script(value, s)
	case oneOf(name, "BASH_ENV LD_PRELOAD"):
		c.name = name
		c.each(Script, value)
	case oneOf(name, "GIT_CONFIG_PARAMETERS GIT_CONFIG_COUNT"):
		c.opaque(name + " can make git run anything")
	case oneOf(name, "GIT_DIR GIT_WORK_TREE GIT_INDEX_FILE GIT_COMMON_DIR"):
		c.gitMoved = true
	case name == "CDPATH":
		c.cdPath = true
	}
	c.untracked = c.untracked || name == "IFS"
	return s.set(name, value)
}

// run follows a command with expanded arguments.
func (c *call) run(argv []string) outcome {
	defer c.ascend()
	if len(argv) == 0 || !c.descend() || !c.spend(len(argv)/16) {
		return either(c.state)
	}
	c.name = path.Base(argv[0])
	if computed(c.name) || argv[0] == Unknown {
		c.hidden("the name of a command is computed when it runs")
		return either(c.state)
	}
	at := len(c.effects)
	c.running = at
	c.effects = append(c.effects, Effect{Kind: Run, Argv: argv})
	if strings.Contains(argv[0], "/") {
		c.each(Script, argv[0])
	}
	result, plain := c.builtin(argv[0], argv[1:])
	if !plain {
		result, plain = either(c.state), c.program(argv[1:]) && isSystemProgram(argv[0])
	}
	if oneOf(argv[0], "source .") {
		plain = isInput(first(argv[1:])) // a file's commands are not seen
	}
	if _, defined := c.functions[argv[0]]; defined {
		// `command rm` and a conditional definition reach the program, so both were followed.
		result = result.merge(c.callFunction(argv[0], argv[1:], c.state))
	}
	c.effects[at].Plain = plain
	return result
}

// isSystemProgram reports whether a name stands for the well-known program.
func isSystemProgram(name string) bool {
	dir, _ := path.Split(name)
	return dir == "" || oneOf(dir, "/bin/ /usr/bin/ /usr/local/bin/")
}

// program records what a program does, and reports whether it is plain.
func (c *call) program(args []string) bool {
	for _, family := range []func(*call, []string) (plain, known bool){
		(*call).reader, (*call).wrapper, (*call).interpreter, (*call).writer, (*call).cmdlet,
	} {
		if plain, known := family(c, args); known {
			return plain
		}
	}
	return len(args) == 1 && oneOf(args[0], "--version --help") && !strings.Contains(c.name, ".")
}

// changesNothing runs follow, and reports whether it found no way to change a file.
func (c *call) changesNothing(follow func()) bool {
	from := len(c.effects)
	follow()
	for _, e := range c.effects[from:] {
		if e.Kind != Read && e.Kind != Run {
			return false
		}
	}
	return true
}
