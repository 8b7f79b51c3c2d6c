package codex

import (
	"crypto/sha256"
	"fmt"
	"strings"

	"github.com/paddock-sandbox/paddock/projectors/internal/argv"
)

const hookTimeoutSeconds = 600

// hook is one command that Codex runs at an event.
type hook struct {
	// event is as the config spells it, and label as a trust record does.
	event, label     string
	matcher, command string
}

func toolHook(command string) hook {
	return hook{event: "PreToolUse", label: "pre_tool_use", matcher: ".*", command: command}
}

func promptHook(command string) hook {
	return hook{event: "UserPromptSubmit", label: "user_prompt_submit", command: command}
}

// approvalHook waives the prompt for an MCP tool that the policy allows.
func approvalHook(command string) hook {
	return hook{event: "PermissionRequest", label: "permission_request", matcher: "mcp__.*", command: command}
}

// resumeHook hands a resumed conversation the current summary, because Codex
// does not send developer_instructions again.
func resumeHook(summaryPath string) hook {
	return hook{event: "SessionStart", label: "session_start", matcher: "resume|fork", command: "cat " + argv.ShellWord(summaryPath)}
}

// handlers is the hook's list of commands, as TOML.
func (h hook) handlers() string {
	return fmt.Sprintf(`[{type="command",command=%s,timeout=%d}]`, quote(h.command), hookTimeoutSeconds)
}

func (h hook) groups() string {
	if h.matcher == "" {
		return fmt.Sprintf(`[{hooks=%s}]`, h.handlers())
	}
	return fmt.Sprintf(`[{matcher=%s,hooks=%s}]`, quote(h.matcher), h.handlers())
}

// trust is the entry of hooks.state without which Codex skips a hook given by
// -c: a hash of its definition as compact JSON with sorted keys.
func (h hook) trust() string {
	matcher := ""
	if h.matcher != "" {
		matcher = `,"matcher":` + quote(h.matcher)
	}
	identity := fmt.Sprintf(`{"event_name":%s,"hooks":[{"async":false,"command":%s,"timeout":%d,"type":"command"}]%s}`,
		quote(h.label), quote(h.command), hookTimeoutSeconds, matcher)
	return fmt.Sprintf(`"/<session-flags>/config.toml:%s:0:0"={enabled=true,trusted_hash="sha256:%x"}`, h.label, sha256.Sum256([]byte(identity)))
}

// hookOverrides defines hooks and trusts those alone, unlike --dangerously-bypass-hook-trust.
func hookOverrides(hooks ...hook) []string {
	var overrides, trusted []string
	for _, h := range hooks {
		overrides = append(overrides, "hooks."+h.event+"="+h.groups())
		trusted = append(trusted, h.trust())
	}
	return append(overrides, "hooks.state={"+strings.Join(trusted, ",")+"}")
}

// quote writes a string that TOML, JSON and Starlark all read as the same text.
func quote(text string) string {
	var out strings.Builder
	out.WriteByte('"')
	for _, r := range text {
		switch short := strings.IndexRune("\"\\\b\t\n\f\r", r); {
		case short >= 0:
			out.WriteString(`\` + `"\btnfr`[short:short+1])
		case r < ' ' || r == 0x7f:
			fmt.Fprintf(&out, `\u%04x`, r)
		default:
			out.WriteRune(r)
		}
	}
	out.WriteByte('"')
	return out.String()
}
