package claude

import (
	"slices"
	"strings"

	"github.com/paddock-sandbox/paddock/projectors/internal/argv"
	"github.com/paddock-sandbox/paddock/projectors/spec"
)

// valued are the options that matter here, and those whose value is free text
// that might look like one.
const valued = "--settings --permission-mode --append-system-prompt --append-system-prompt-file " +
	"--system-prompt-snapshot --system-prompt --agents --json-schema --name -n --plugin-dir"

// subcommands start no conversation, and some accept no flag before their name.
const subcommands = "accept-program attach auth auto-mode doctor gateway import install kill logs mcp " +
	"plugin plugins purge respawn rm setup-token stop ultrareview update upgrade"

// invocation is what a user's arguments ask of Claude Code. Project replaces
// the options named here, so the caller passes their content on.
type invocation struct {
	// Settings is the value of --settings: JSON, or a file's path.
	Settings string
	// Instructions and InstructionsFile are to be appended to the system prompt.
	Instructions, InstructionsFile string
	// Mode is the permission mode asked for, if any.
	Mode string
	// Headless is set when nobody can answer a prompt.
	Headless bool
	// SignsIn is set for the commands that log in or out.
	SignsIn bool
	Resumes spec.Resumes

	args       []argv.Arg
	subcommand bool
}

// parse reads the arguments that follow the program's name.
func parse(args []string) invocation {
	inv := invocation{args: argv.Split(args, valued)}
	if len(args) > 0 && slices.Contains(strings.Fields(subcommands), args[0]) {
		inv.subcommand = true
		inv.SignsIn = args[0] == "setup-token" || len(args) > 1 && args[0] == "auth" && (args[1] == "login" || args[1] == "logout")
		return inv
	}
	for _, arg := range inv.args {
		switch arg.Name {
		case "--settings":
			inv.Settings = arg.Value
		case "--append-system-prompt":
			inv.Instructions = arg.Value
		case "--append-system-prompt-file":
			inv.InstructionsFile = arg.Value
		case "--permission-mode":
			inv.Mode = arg.Value
		case "--dangerously-skip-permissions":
			inv.Mode = bypass
		case "-p", "--print":
			inv.Headless = true
		case "-c", "--continue", "--from-pr":
			inv.Resumes.Any = true
		case "-r", "--resume":
			inv.Resumes = spec.ResumeOf(append(inv.values(arg.Name), "")[0])
		}
	}
	return inv
}

func (inv invocation) has(names ...string) bool {
	return slices.ContainsFunc(inv.args, func(arg argv.Arg) bool { return slices.Contains(names, arg.Name) })
}

// replaceValues visits the values of an option. Without "=", one that is not in valued takes every word up to the next option.
func (inv invocation) replaceValues(name string, replace func(value string) string) {
	taking := false
	for i, arg := range inv.args {
		switch {
		case arg.Name == name && arg.Value != "":
			inv.args[i].Words, taking = []string{name + "=" + replace(arg.Value)}, false
		case arg.Name != "" || arg.Value == "":
			taking = arg.Name == name
		case taking:
			inv.args[i].Words = []string{replace(arg.Value)}
		}
	}
}

func (inv invocation) values(name string) (list []string) {
	inv.replaceValues(name, func(value string) string {
		list = append(list, value)
		return value
	})
	return list
}

// rewrite puts paddock's options first and drops the user's that they replace.
func (inv invocation) rewrite(mode, settings, summary string, mayBypass bool) []string {
	args, rest := []string{"--settings", settings, "--permission-mode", mode}, inv.args
	if len(rest) > 0 && rest[0].Words[0] == "agents" {
		// It takes no system prompt, and no flag before its name.
		args, rest = slices.Insert(args, 0, "agents"), rest[1:]
	} else {
		// With a snapshot, a resumed conversation would keep an earlier policy's summary.
		args = append(args, "--append-system-prompt-file", summary, "--system-prompt-snapshot", "off")
	}
	for _, arg := range rest {
		switch arg.Name {
		case "--allow-dangerously-skip-permissions":
			if mayBypass {
				args = append(args, arg.Words...)
				continue
			}
			fallthrough
		case "--settings", "--permission-mode", "--dangerously-skip-permissions",
			"--append-system-prompt", "--append-system-prompt-file", "--system-prompt-snapshot":
			// Some option has to stay, to end the values of an --add-dir before it.
			args = append(args, "--permission-mode", mode)
		default:
			args = append(args, arg.Words...)
		}
	}
	return args
}
