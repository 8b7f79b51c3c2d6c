package shell

import (
	"slices"
	"strings"
)

// inert programs open none of their arguments for its content, and change no file.
const inert = ": [ basename df dirname du echo expr false free getconf groups id jobs locale ls nproc printenv ps pwd readlink realpath" +
	" seq sleep stat test tr true tty type ulimit umask uname uptime which whoami"

// viewers read the files that they are given.
const viewers = "b2sum base32 base64 bat bzcat cat cksum cmp column comm cut expand file fmt fold head hexdump join less md5sum more nl od" +
	" paste rev sha1sum sha256sum sha512sum strings tac tail wc xzcat zcat"

// reader follows the programs that only read, unless an option says otherwise.
func (c *call) reader(args []string) (plain, known bool) {
	known, reads := true, true
	plain = c.changesNothing(func() {
		switch name := c.name; {
		case oneOf(name, inert), name == "date", name == "hostname":
		case name == "paddock" && oneOf(first(args), "why probe propose plan"):
		case oneOf(name, viewers):
			c.each(Read, parseArgs(args, spec{}).operands...)
		case name == "jq":
			c.each(Read, rest(parseArgs(args, spec{}).operands)...)
		case name == "diff":
			for _, operand := range parseArgs(args, spec{}).operands {
				c.tree(Read, operand, true)
			}
		case oneOf(name, "grep egrep fgrep rg ag"):
			c.search(args)
		case oneOf(name, "sort shuf tree iconv"):
			parsed := parseArgs(args, spec{valued: "-o -k -t -S -T -I -P --output --compress-program"})
			c.each(Write, parsed.values("-o --output")...)
			if name != "tree" {
				c.each(Read, parsed.operands...)
			}
			for _, program := range parsed.values("--compress-program") {
				c.in(".").run([]string{program})
			}
		case oneOf(name, "uniq xxd"):
			valued := "-f -s -w"
			if name == "xxd" {
				valued = "-c -g -l -o -s -n"
			}
			operands := parseArgs(args, spec{valued: valued}).operands
			c.each(Read, first(operands))
			c.outputs(first(rest(operands)))
		case oneOf(name, "sed gsed"):
			c.sed(args)
		case oneOf(name, "awk gawk mawk nawk"):
			c.awk(args)
		case name == "find":
			c.find(args)
		case oneOf(name, "fd fdfind"):
			if at := slices.IndexFunc(args, func(arg string) bool { return oneOf(arg, "-x -X --exec --exec-batch") }); at >= 0 {
				c.run(append(substitute(args[at+1:], "{}"), Unknown))
			}
		case name == "git":
			reads = c.git(args)
		default:
			known = false
		}
	})
	return plain && reads, known
}

// outputs writes files, where "-" is standard output.
func (c *call) outputs(names ...string) {
	for _, name := range names {
		if name != "-" {
			c.each(Write, name)
		}
	}
}

func (c *call) search(args []string) {
	valued := "-e -f -m -A -B -C -d --regexp --file --max-count --include --exclude-dir --context --after-context --before-context"
	if c.name == "rg" {
		valued += " -g -t -T -r -j -M -E --glob --iglob --type --type-not --replace --max-depth --pre"
	}
	parsed := parseArgs(args, spec{valued: valued})
	if slices.Contains(args, "--files") {
		return
	}
	files := parsed.operands
	if !parsed.has("-e -f --regexp --file") {
		files = rest(files)
	}
	recursive := oneOf(c.name, "rg ag") || parsed.has("-r -R --recursive --dereference-recursive")
	if recursive && len(files) == 0 && !c.piped {
		files = []string{"."}
	}
	for _, file := range files {
		c.tree(Read, file, recursive)
	}
	c.each(Read, parsed.values("-f --file")...)
	for _, o := range parsed.options {
		if o.name == "--pre" {
			c.in(".").run([]string{o.value, Unknown})
		}
	}
}

func (c *call) find(args []string) {
	for oneOf(first(args), "-H -L -P") {
		args = args[1:]
	}
	var roots []string
	for len(args) > 0 && !strings.HasPrefix(args[0], "-") && !oneOf(args[0], "( !") {
		roots, args = append(roots, args[0]), args[1:]
	}
	if roots == nil {
		roots = []string{"."}
	}
	for ; len(args) > 0; args = rest(args) {
		switch action := args[0]; {
		case action == "-delete":
			c.each(Scatter, roots...)
		case oneOf(action, "-fprint -fprint0 -fprintf -fls"):
			c.each(Write, first(args[1:]))
		case oneOf(action, "-name -iname -path -ipath -regex -printf"):
			args = args[1:]
		case oneOf(action, "-exec -ok -execdir -okdir"):
			end := 1
			for end < len(args) && args[end] != ";" && (args[end] != "+" || args[end-1] != "{}") {
				end++
			}
			inner := c.in(".")
			if strings.HasSuffix(action, "dir") {
				inner = c.in(Unknown)
			}
			inner.run(substitute(args[1:end], "{}"))
			args = args[end:]
		}
	}
}

// substitute marks the places where a program such as xargs puts its input.
func substitute(words []string, placeholder string) []string {
	out := make([]string, len(words))
	for i, word := range words {
		out[i] = strings.ReplaceAll(word, placeholder, Unknown)
	}
	return out
}
