package explain

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"

	"github.com/paddock-sandbox/paddock/cmd/paddock/internal/dirfs"
	"github.com/paddock-sandbox/paddock/internal/pathjson"
	"github.com/paddock-sandbox/paddock/internal/printable"
	"github.com/paddock-sandbox/paddock/internal/shellparse"
	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/projectors/hook"
)

// whyRun takes one word as a shell script and several as a command's arguments. The strictest of
// its simple commands decides, unless the hook, which sees through wrappers, objects more strongly.
func whyRun(plan *policy.Plan, words []string) (string, policy.Decision, error) {
	script := words[0]
	if len(words) > 1 {
		script = quote(words)
	}
	commands, err := simpleCommands(script)
	if err != nil {
		return "", policy.Decision{}, err
	}
	d := plan.CheckRun(commands[0])
	for _, argv := range commands[1:] {
		d = stricter(d, plan.CheckRun(argv))
	}
	fromHook, err := askHook(plan, script)
	switch {
	case d.Rule != "no rule":
	case !d.Permits() && fromHook.Permits():
		d = policy.Decision{Action: policy.Allow, Rule: "it only reads, or only starts what a rule allows"}
	default:
		d.Rule = fmt.Sprintf("no rule, so the posture %q", d.Action)
	}
	return script, stricter(d, fromHook), err
}

func stricter(a, b policy.Decision) policy.Decision {
	if a.Action == policy.Allow && b.Action != policy.Allow || a.Permits() && !b.Permits() {
		return b
	}
	return a
}

func quote(words []string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		var err error
		if quoted[i], err = syntax.Quote(word, syntax.LangBash); err != nil {
			quoted[i] = "''"
		}
	}
	return strings.Join(quoted, " ")
}

func simpleCommands(script string) ([][]string, error) {
	stmts, err := shellparse.Statements(script, syntax.LangBash)
	if err != nil {
		return nil, fmt.Errorf("that is not a shell command: %s", printable.Text(err.Error()))
	}
	var commands [][]string
	for node := range syntax.Preorder(&syntax.File{Stmts: stmts}) {
		if call, ok := node.(*syntax.CallExpr); ok && len(call.Args) > 0 {
			var argv []string
			for _, word := range call.Args {
				// Nothing is run or looked up: a word that would need that counts as empty.
				fields, _ := expand.Fields(&expand.Config{}, word)
				argv = append(argv, strings.Join(fields, " "))
			}
			commands = append(commands, argv)
		}
	}
	if len(commands) == 0 {
		return nil, errors.New("the command is empty")
	}
	return commands, nil
}

func askHook(plan *policy.Plan, script string) (policy.Decision, error) {
	var call struct {
		Event string `json:"hook_event_name"`
		Tool  string `json:"tool_name"`
		Dir   string `json:"cwd"`
		Input struct {
			Command string `json:"command"`
		} `json:"tool_input"`
	}
	call.Event, call.Tool, call.Input.Command = "PreToolUse", "Bash", script
	var err error
	if call.Dir, err = os.Getwd(); err != nil {
		return policy.Decision{}, err
	}
	payload, err := pathjson.Marshal(call)
	if err != nil {
		return policy.Decision{}, err
	}
	// The hook takes a stray byte as it is.
	verdict := hook.Decide(strings.NewReader(pathjson.Unescaped(string(payload))), hook.Config{
		Plan: plan, Files: dirfs.Dir("/"), Home: os.Getenv("HOME"), Temp: os.TempDir(), Hypothetical: true, Fenced: true,
	})
	return policy.Decision{Action: verdict.Action, Rule: printable.Text(verdict.Rule)}, nil
}
