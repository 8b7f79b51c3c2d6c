package shell

import (
	"path"
	"slices"
	"strings"
)

// gitReaders change nothing that a role could be denied.
const gitReaders = "annotate blame cat-file check-attr check-ignore check-ref-format cherry count-objects describe diff diff-files diff-index" +
	" diff-tree for-each-ref fsck grep help log ls-files ls-tree merge-base name-rev range-diff rev-list rev-parse shortlog show" +
	" show-branch show-ref status var verify-commit verify-tag version whatchanged"

// gitBookkeepers change the repository but not the work tree.
const gitBookkeepers = "add branch commit commit-tree config fetch gc hash-object mktag mktree notes pack-refs prune reflog remote repack" +
	" replace stage symbolic-ref tag update-index update-ref write-tree"

// gitListings are the subcommands' own verbs that only show something.
const gitListings = "stash:list stash:show worktree:list remote: remote:show remote:get-url reflog: reflog:show notes: notes:list notes:show" +
	" submodule: submodule:status config:get config:list"

// git follows a git command, and reports whether it is plain.
func (c *call) git(args []string) bool {
	global := parseArgs(args, spec{valued: "-C -c --git-dir --work-tree --namespace --config-env", inOrder: true})
	for _, dir := range global.values("-C") {
		c = c.in(dir)
	}
	words := global.operands
	for _, setting := range global.values("-c --config-env") {
		words = c.gitSetting(setting, words)
	}
	if len(words) == 0 {
		return true
	}
	verb, args := words[0], words[1:]
	parsed := parseArgs(args, spec{valued: "-m -b -B -s -o --message --source --output"})
	reads := gitOnlyReads(verb, parsed)
	if len(global.options) > 0 {
		c.effects[c.running].Alias = append([]string{"git"}, words...)
	}
	c.gitCommands(verb, args)
	if oneOf(verb, "diff log show archive range-diff diff-tree") {
		c.outputs(parsed.values("-o --output")...)
	}
	if reads {
		if oneOf(verb, "blame annotate diff grep log show") {
			c.gitReads(parsed.operands)
		}
		return true
	}
	if c.gitMoved || global.has("--git-dir --work-tree") {
		c = c.in(Unknown)
	}
	c.gitWrites(verb, parsed, pathsAfterDashes(args))
	return false
}

func pathsAfterDashes(args []string) []string {
	if at := slices.Index(args, "--"); at >= 0 {
		return args[at+1:]
	}
	return nil
}

// gitSetting follows `-c name=value`, and returns the command with its alias expanded.
func (c *call) gitSetting(setting string, words []string) []string {
	name, value, _ := strings.Cut(setting, "=")
	name = strings.ToLower(name)
	code, isCode := strings.CutPrefix(value, "!")
	switch key := name[strings.LastIndexByte(name, '.')+1:]; {
	case isCode:
		c.script(code+` "$@"`, c.state)
	case name == "alias."+strings.ToLower(first(words)):
		return append(strings.Fields(value), rest(words)...)
	case oneOf(key, "pager editor external sshcommand textconv command cmd clean smudge driver"), strings.HasPrefix(name, "pager."):
		c.script(value, c.state)
	case computed(name), oneOf(name, "core.worktree core.fsmonitor include.path") && value != "false":
		c.opaque("git -c " + Display(name) + " can make git change any file")
	case name == "core.hookspath" && value != "/dev/null":
		c.each(Script, value+"/hook")
	}
	return words
}

func gitOnlyReads(verb string, parsed arguments) bool {
	operands := len(parsed.operands)
	switch verb {
	case "branch", "tag":
		changes := parsed.has("-d -D -m -M -c -C -u -f --delete --move --copy --set-upstream-to --unset-upstream --edit-description")
		return !changes && (operands == 0 || parsed.has("-l --list --contains --merged --no-merged --points-at --sort --format"))
	case "config":
		if !parsed.has("-e --edit --unset --unset-all --remove-section") && (operands < 2 && first(parsed.operands) != "edit" || parsed.has("--get --get-all --get-regexp")) {
			return true
		}
	case "apply":
		return parsed.has("--check --stat --numstat") && !parsed.has("--apply")
	case "clean":
		return parsed.has("-n --dry-run")
	case "hash-object":
		return !parsed.has("-w")
	case "symbolic-ref":
		return operands == 1 && !parsed.has("-d --delete")
	case "format-patch":
		return parsed.has("--stdout")
	}
	return oneOf(verb, gitReaders) || oneOf(verb+":"+first(parsed.operands), gitListings)
}

// gitCommands follows the commands that a subcommand is told to run.
func (c *call) gitCommands(verb string, args []string) {
	switch verb + ":" + first(args) {
	case "bisect:run":
		c.in(".").run(args[1:])
	case "submodule:foreach":
		c.script(strings.Join(parseArgs(args[1:], spec{inOrder: true}).operands, " "), c.state.in(Unknown))
	}
	option := ""
	switch verb {
	case "rebase", "difftool":
		option = "-x --exec --extcmd"
	case "grep":
		option = "-O --open-files-in-pager"
	}
	for _, code := range parseArgs(args, spec{valued: "-x -e --exec --extcmd", attached: "-O"}).values(option) {
		c.script(code+` "$@"`, c.state)
	}
}

// gitReads takes any operand for a path, also in REV:PATH.
func (c *call) gitReads(operands []string) {
	for _, operand := range operands {
		if _, file, ok := strings.Cut(operand, ":"); ok {
			c.in(c.topLevel()).each(Read, file)
		} else if c.Tree.Exists(c.abs(operand)) {
			c.each(Read, operand)
		}
	}
}

func (c *call) gitWrites(verb string, parsed arguments, paths []string) {
	operands := parsed.operands
	switch {
	case verb == "clone" && len(operands) > 1 && !strings.Contains(operands[len(operands)-1], ":"):
		c.each(Scatter, operands[len(operands)-1])
		return
	case verb == "clone":
		c.each(Scatter, ".")
		return
	case verb == "init":
		c.each(Scatter, first(append(operands, ".")))
		return
	case verb == "push": // works from a read-only repository, and records the result if it can
		c.each(Scatter, c.gitDir())
		return
	case oneOf(verb, "archive ls-remote"), verb == "config" && parsed.has("--global"):
		return
	}
	// Every change to a repository is judged as one to its index.
	c.each(Write, c.gitDir()+"/index")
	switch {
	case oneOf(verb, gitBookkeepers),
		verb == "reset" && !parsed.has("--hard --merge --keep"),
		verb == "restore" && parsed.has("-S --staged") && !parsed.has("-W --worktree"),
		verb == "rm" && parsed.has("--cached"),
		verb == "checkout" && parsed.has("-b") && len(operands) == 0,
		verb == "switch" && parsed.has("-c --create") && len(operands) == 1:
	case verb == "mv":
		moving := c.in(".")
		moving.name = "mv"
		moving.copy(append([]string{"--"}, operands...))
	case oneOf(verb, "rm restore") && len(operands) > 0, verb == "checkout" && len(paths) > 0:
		if verb == "checkout" {
			operands = paths
		}
		for _, operand := range operands {
			c.gitPath(verb, operand)
		}
	case verb == "worktree" && len(operands) > 1:
		c.each(Scatter, operands[1])
	default:
		c.each(Scatter, c.topLevel())
	}
}

func (c *call) gitPath(verb, pathspec string) {
	switch {
	case strings.ContainsAny(pathspec, "*?[:"):
		c.each(Scatter, c.topLevel())
	case verb == "rm":
		c.tree(Delete, pathspec, true)
	case c.isDir(pathspec):
		c.each(Scatter, pathspec)
	default:
		c.affect(Effect{Kind: Write, Path: pathspec, NoFollow: true})
	}
}

// topLevel is the work tree that the call runs in, or its own folder if there is none yet.
func (c *call) topLevel() string {
	real, ok := c.Tree.Resolve(c.dir, true)
	if computed(c.dir) || !ok {
		return Unknown
	}
	for dir := real; dir != "/" && c.spend(1); dir = path.Dir(dir) {
		if c.Tree.Exists(dir + "/.git") {
			return dir
		}
	}
	return real
}

func (c *call) gitDir() string {
	top := c.in(c.topLevel())
	if pointer, ok := strings.CutPrefix(c.Tree.ReadSmall(top.abs(".git")), "gitdir:"); ok {
		return top.abs(strings.TrimSpace(pointer))
	}
	return top.abs(".git")
}
