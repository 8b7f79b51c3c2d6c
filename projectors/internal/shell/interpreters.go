package shell

import (
	"slices"
	"strings"
)

// A language is an interpreter whose code cannot be followed.
type language struct {
	names   string
	inline  string // options whose value is code
	valued  string // other options that take a value
	loads   string // options whose value is a file of code
	runsOwn string // options that make it run something installed, or nothing
}

var languages = [...]language{
	{names: "python pypy ipython", inline: "-c", valued: "-m -W -X", runsOwn: "-m -V -h"},
	{names: "node nodejs tsx ts-node", inline: "-e -p --eval --print", loads: "-r --require --import --loader", valued: "--input-type", runsOwn: "-v -h -c --test --run --check"},
	{names: "perl", inline: "-e -E", valued: "-I", runsOwn: "-v -V"},
	{names: "ruby", inline: "-e", valued: "-I", loads: "-r", runsOwn: "-v -S -c"},
	{names: "php", inline: "-r -B -R -E", valued: "-d", loads: "-f", runsOwn: "-v -l -f -m -i"},
	{names: "lua luajit Rscript R julia groovy elixir racket guile", inline: "-e -E -c --eval", runsOwn: "-v"},
	{names: "fish csh tcsh nu expect tclsh jshell irb", inline: "-c --command"},
}

// interpreter follows shells, and marks the code that other interpreters are given.
func (c *call) interpreter(args []string) (plain, known bool) {
	name := strings.TrimRight(c.name, "0123456789.")
	if len(args) == 1 && oneOf(args[0], "--version --help") {
		return false, false
	}
	switch {
	case oneOf(name, "sh bash dash zsh ksh mksh ash"):
		return c.shell(args), true
	case oneOf(strings.TrimSuffix(strings.ToLower(name), ".exe"), "pwsh powershell"):
		return c.pwsh(args), true
	case oneOf(name, "ed ex vi vim nvim nano emacs gdb"):
		c.opaque(c.name + " takes commands that can change any file")
	case oneOf(name, "deno bun"):
		parsed := parseArgs(args, spec{})
		if len(args) == 0 || parsed.has("-e -p --eval --print") || oneOf(first(parsed.operands), "eval repl exec") {
			c.opaque(c.name + " is given code as an argument or on its input")
		}
		c.sourceFiles(parsed.operands, ".js .mjs .ts -")
	case name == "go" && first(args) == "run":
		c.each(Script, first(parseArgs(args[1:], spec{}).operands))
	case name == "java":
		c.sourceFiles(args, ".java")
	case oneOf(name, "make gmake"):
		parsed := parseArgs(args, spec{valued: "-f -C -E --file --makefile --directory --eval"})
		for _, file := range parsed.values("-f --file --makefile") {
			c.foreignScript(file)
		}
		if parsed.has("-E --eval") {
			c.opaque("make is given code as an argument")
		}
	default:
		at := slices.IndexFunc(languages[:], func(l language) bool { return oneOf(name, l.names) })
		if at < 0 {
			return false, false
		}
		c.foreign(languages[at], args)
	}
	return false, true
}

func (c *call) sourceFiles(args []string, suffixes string) {
	for _, arg := range args {
		for suffix := range strings.FieldsSeq(suffixes) {
			if strings.HasSuffix(arg, suffix) {
				c.foreignScript(arg)
			}
		}
	}
}

func (c *call) foreign(l language, args []string) {
	parsed := parseArgs(args, spec{valued: l.inline + " " + l.valued + " " + l.loads, attached: "-i -M -F", inOrder: true})
	if l.inline == "-c" { // python's -i takes no value, and what follows -m is the module's
		parsed = parseArgs(args[:min(len(args), slices.Index(append(slices.Clip(args), "-m"), "-m")+2)], spec{valued: l.inline + " " + l.valued, inOrder: true})
	}
	c.each(Script, parsed.values(l.loads)...)
	switch {
	case parsed.has(l.inline):
		c.opaque(c.name + " is given code as an argument")
		if oneOf(c.name, "perl ruby") && parsed.has("-i") {
			c.each(Write, parsed.operands...)
		}
	case l.inline == "-c" && oneOf(parsed.value("-m", ""), "code pdb timeit runpy asyncio"):
		c.opaque(c.name + " is given code through a module")
	case !parsed.has(l.runsOwn):
		c.foreignScript(first(parsed.operands))
	}
}

func (c *call) foreignScript(file string) {
	if isInput(file) {
		c.opaque(c.name + " is given code on its input")
	} else {
		c.each(Script, file)
	}
}

func isInput(file string) bool {
	return file == "" || file == "-" || strings.HasPrefix(file, "/dev/") && !strings.HasPrefix(file, "/dev/shm/") || strings.HasPrefix(file, "/proc/")
}

// scriptFile follows code that comes from a here-document, and only names that in a file.
func (c *call) scriptFile(file string, follow func(code string)) {
	switch {
	case oneOf(file, "- /dev/stdin") || file == "":
		follow(c.stdin)
	case isInput(file):
		follow(Unknown)
	default:
		c.each(Script, file)
	}
}

// shell follows sh and its kin. It is plain unless it runs a file.
func (c *call) shell(args []string) bool {
	args = slices.Clone(args)
	for i, arg := range args {
		if !strings.HasPrefix(arg, "+") && !strings.HasPrefix(arg, "-") && (i == 0 || !strings.HasSuffix(strings.ToLower(args[i-1]), "o")) {
			break
		}
		if option, ok := strings.CutPrefix(arg, "+"); ok {
			args[i] = "-" + option
		}
	}
	parsed := parseArgs(args, spec{valued: "-o -O --rcfile --init-file", inOrder: true})
	c.each(Script, parsed.values("--rcfile --init-file")...)
	// A new shell sees only exported variables, and those are not told apart.
	fresh := c.state.forget().set("HOME", c.state.vars["HOME"]).set("TMPDIR", c.state.vars["TMPDIR"])
	switch file := first(parsed.operands); {
	case parsed.has("-c"):
		c.script(file, withArguments(fresh, rest(rest(parsed.operands))))
	case parsed.has("-n"):
		c.each(Read, file)
	case parsed.has("-s"):
		c.script(c.stdin, fresh)
	default:
		c.scriptFile(file, func(code string) { c.script(code, fresh) })
		return isInput(file)
	}
	return true
}
