package shell

import (
	"slices"
	"strings"
)

// A prefix is a program that runs the rest of its command line.
type prefix struct {
	names    string
	valued   string // its options that take a value
	operands int    // its own, before the command
	plain    bool
}

var prefixes = [...]prefix{
	{names: "nice", valued: "-n --adjustment", plain: true},
	{names: "nohup setsid busybox unbuffer chronic noglob nocorrect", plain: true},
	{names: "timeout", valued: "-k -s --kill-after --signal", operands: 1, plain: true},
	{names: "stdbuf", valued: "-i -o -e --input --output --error", plain: true},
	{names: "ionice", valued: "-c -n --class --classdata", plain: true},
	{names: "taskset chrt", operands: 1, plain: true},
	{names: "time", valued: "-f -o --format --output", plain: true},
	{names: "strace ltrace", valued: "-e -o -p -s -u -E -P --output"},
	{names: "sudo doas", valued: "-u -g -h -p -C -D -R -T -U --user --group"},
	{names: "npx bunx uvx", valued: "-p --package --from --with --python"},
	{names: "setpriv", valued: "--reuid --regid --ruid --rgid --euid --egid --groups --inh-caps --ambient-caps --bounding-set --securebits --pdeathsig"},
	{names: "prlimit", valued: "-p -o --pid --output"},
	{names: "xvfb-run", valued: "-n -s -e -f"},
}

// runners are prefixes of two words.
const runners = "uv:run poetry:run pipenv:run pdm:run hatch:run conda:run bundle:exec npm:exec pnpm:exec pnpm:dlx yarn:exec yarn:dlx pyenv:exec rbenv:exec asdf:exec"

// wrapper follows the programs that run another.
func (c *call) wrapper(args []string) (plain, known bool) {
	for _, p := range prefixes {
		if oneOf(c.name, p.names) {
			parsed := parseArgs(args, spec{valued: p.valued, inOrder: true})
			if oneOf(c.name, "time strace ltrace") {
				c.each(Write, parsed.values("-o --output")...)
			}
			c.in(".").run(parsed.operands[min(p.operands, len(parsed.operands)):])
			return p.plain, true
		}
	}
	switch name := c.name; {
	case oneOf(name+":"+first(args), runners):
		parsed := parseArgs(args[1:], spec{valued: "-n -p --name --with --python --package --project --directory --extra --group", inOrder: true})
		if program := first(parsed.operands); program == "-" || strings.HasSuffix(program, ".py") {
			parsed.operands = slices.Insert(parsed.operands, 0, "python")
		}
		c.in(parsed.value("--directory", ".")).run(parsed.operands)
		return false, true
	case name == "direnv" && first(args) == "exec":
		c.in(".").run(rest(args[1:]))
		return false, true
	case name == "mise" && oneOf(first(args), "exec x") && slices.Contains(args, "--"):
		c.in(".").run(args[slices.Index(args, "--")+1:])
		return false, true
	case name == "env":
		c.env(args)
	case name == "xargs":
		c.xargs(args)
	case name == "parallel":
		words := parseArgs(args, spec{valued: "-j -n -N --jobs", inOrder: true}).operands
		words = words[:slices.Index(append(slices.Clip(words), ":::"), ":::")]
		c.script(strings.ReplaceAll(strings.Join(words, " "), "{}", `"$@"`)+` "$@"`, c.state)
	case name == "watch":
		parsed := parseArgs(args, spec{valued: "-n --interval", inOrder: true})
		if parsed.has("-x --exec") {
			c.in(".").run(parsed.operands)
		} else {
			c.script(strings.Join(parsed.operands, " "), c.state)
		}
	case name == "flock":
		operands := parseArgs(args, spec{valued: "-w -E --timeout --conflict-exit-code", inOrder: true}).operands
		if command := rest(operands); oneOf(first(command), "-c --command") {
			c.script(first(command[1:]), c.state)
		} else {
			c.in(".").run(command)
		}
		if len(operands) > 1 && !c.Tree.Exists(c.abs(operands[0])) {
			c.each(Write, operands[0])
		}
	case oneOf(name, "script su"):
		parsed := parseArgs(args, spec{valued: "-c --command"})
		c.script(parsed.value("-c --command", Unknown), c.state)
		if name == "script" {
			c.each(Write, first(append(parsed.operands, "typescript")))
		}
		return false, true
	default:
		return false, false
	}
	return true, true
}

func (c *call) env(args []string) {
	parsed := parseArgs(args, spec{valued: "-u -C -S -a --unset --chdir --split-string --argv0", inOrder: true})
	inner := c.in(parsed.value("-C --chdir", "."))
	words := parsed.operands
	if parsed.has("-i -u --ignore-environment --unset") || first(words) == "-" {
		inner.state = inner.state.forget()
	}
	if parsed.has("-S --split-string") {
		code := "env " + strings.Join(parsed.values("-S --split-string"), " ")
		for _, word := range words {
			code += " '" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
		c.script(code, inner.state)
		return
	}
	for ; first(words) == "-" || strings.Contains(first(words), "="); words = words[1:] {
		name, value, _ := strings.Cut(words[0], "=")
		inner.state = inner.setVariable(name, value, inner.state)
	}
	inner.run(words)
}

func (c *call) xargs(args []string) {
	parsed := parseArgs(args, spec{
		valued:   "-a -d -E -I -L -n -P -s --arg-file --delimiter --max-args --max-procs --max-chars",
		attached: "-i -e -l", inOrder: true,
	})
	c.each(Read, parsed.values("-a --arg-file")...)
	inner := c.in(".")
	inner.stdin = Unknown
	switch placeholder := parsed.value("-I -i --replace", ""); {
	case len(parsed.operands) == 0:
	case placeholder != "":
		inner.run(substitute(parsed.operands, placeholder))
	case parsed.has("-i --replace"):
		inner.run(substitute(parsed.operands, "{}"))
	default:
		inner.run(append(slices.Clip(parsed.operands), Unknown))
	}
}
