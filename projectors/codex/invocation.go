package codex

import (
	"slices"
	"strings"

	"github.com/paddock-sandbox/paddock/projectors/internal/argv"
	"github.com/paddock-sandbox/paddock/projectors/spec"
)

const valued = "-c --config -p --profile -s --sandbox -a --ask-for-approval --enable --disable -m --model " +
	"-C --cd -i --image -o --output-last-message --add-dir --remote --remote-auth-token-env --env " +
	"--local-provider --output-schema --color --thread-source --cyber-access-program --base --commit --title"

// invocation is what a user's arguments ask of Codex.
type invocation struct {
	// Overrides are the values of -c, as key=value. A caller may add to them.
	Overrides []string
	// Profile is the value of --profile.
	Profile string
	// Headless is set when nobody can answer a prompt.
	Headless bool
	// SignsIn is set for the commands that log in or out.
	SignsIn bool
	Resumes spec.Resumes
	// SkipsUserConfig is set by --ignore-user-config.
	SkipsUserConfig bool

	// rest lacks the options that Project replaces.
	rest              []argv.Arg
	command           string
	sandbox, approval string
	disablesHooks     bool
	// webSearch is the mode that the person chose, if any.
	webSearch string
}

// parse reads the arguments that follow the program's name.
func parse(args []string) invocation {
	var inv invocation
	var words []string
	for _, arg := range argv.Split(args, valued) {
		replaced := true
		switch arg.Name {
		case "-c", "--config":
			inv.Overrides = append(inv.Overrides, arg.Value)
		case "-s", "--sandbox":
			inv.sandbox = arg.Value
		case "-a", "--ask-for-approval":
			inv.approval = arg.Value
		case "--dangerously-bypass-approvals-and-sandbox", "--yolo":
			inv.sandbox, inv.approval = fullAccess, never
		case "--approve-for-me", "--full-auto":
			inv.approval = arg.Name
		case "--search":
			inv.webSearch = liveSearch
		case "--no-daemon", "--skip-git-repo-check":
		default:
			replaced = false
		}
		if replaced && arg.Value == "" && len(arg.Words) == 1 && slices.Contains(strings.Fields(valued), arg.Name) {
			// Its value is missing, which Codex will explain.
			replaced = false
		}
		if replaced {
			if last := len(inv.rest) - 1; last >= 0 && (inv.rest[last].Name == "-i" || inv.rest[last].Name == "--image") {
				// This option ended the list of images. In the form with "=" nothing has to.
				inv.rest[last].Words = []string{"--image=" + inv.rest[last].Value}
			}
			continue
		}
		inv.rest = append(inv.rest, arg)
		switch arg.Name {
		case "":
			words = append(words, arg.Value)
		case "-p", "--profile":
			inv.Profile = arg.Value
		case "--ignore-user-config":
			inv.SkipsUserConfig = true
		case "--disable":
			inv.disablesHooks = inv.disablesHooks || arg.Value == "hooks" || arg.Value == "codex_hooks"
		}
	}
	if len(words) > 0 {
		inv.command = words[0]
	}
	inv.Headless = inv.isExec() || inv.command == "review"
	inv.SignsIn = inv.command == "logout" || inv.command == "login" && !slices.Contains(words, "status") && !inv.has("--help") && !inv.has("-h")
	if at := slices.IndexFunc(words, func(word string) bool { return word == "resume" || word == "fork" }); at == 0 || at == 1 && inv.isExec() {
		// A "--" before the id is a word without a value.
		rest := inv.rest[len(inv.rest)-1].Words
		if id := append(words[at+1:], "")[0]; id == "" && len(rest) > 1 && rest[0] == "--" {
			inv.Resumes = spec.ResumeOf(rest[1])
		} else {
			inv.Resumes = spec.ResumeOf(id)
		}
	}
	return inv
}

func (inv invocation) has(name string) bool {
	return slices.ContainsFunc(inv.rest, func(arg argv.Arg) bool { return arg.Name == name })
}

func (inv invocation) values(name string) (list []string) {
	for _, arg := range inv.rest {
		if arg.Name == name {
			list = append(list, arg.Value)
		}
	}
	return list
}

func (inv invocation) value(name string) string { return append(inv.values(name), "")[0] }

func (inv invocation) isExec() bool { return inv.command == "exec" || inv.command == "e" }

// override returns the last value that the user's -c gave a key.
func (inv invocation) override(key string) string {
	for _, override := range slices.Backward(inv.Overrides) {
		if name, value, _ := strings.Cut(override, "="); strings.TrimSpace(name) == key {
			return strings.Trim(value, `"' `)
		}
	}
	return ""
}

// rewrite puts every -c before the subcommand, where the last one wins.
func (inv invocation) rewrite(sandbox string, overrides []string) []string {
	// The daemon would run commands outside the sandbox.
	args := []string{"--no-daemon", "-s", sandbox}
	for _, override := range slices.Concat(inv.Overrides, overrides) {
		args = append(args, "-c", override)
	}
	pending := inv.isExec()
	for _, arg := range inv.rest {
		args = append(args, arg.Words...)
		if pending && arg.Name == "" {
			// The check keeps Codex from changing arbitrary folders, as paddock does.
			args, pending = append(args, "--skip-git-repo-check"), false
		}
	}
	return args
}
