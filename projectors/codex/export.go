package codex

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"

	"github.com/paddock-sandbox/paddock/internal/tree"
	"github.com/paddock-sandbox/paddock/policy"
)

const (
	exportVersion = 1
	// mark and the version end every line that an export writes.
	mark = " # paddock export v"
	// shelved starts a line of the user's that one of ours displaces.
	shelved = "# before paddock export: "
	bom     = "\ufeff"
)

// exportConfig restates a plan for a Codex that runs without paddock. It sets its
// own keys in config, the file's present content, and keeps every other byte.
func exportConfig(plan *policy.Plan, hookCommand string, config []byte) (newConfig []byte, notices []string, err error) {
	if config, err = withdraw(config); err != nil {
		return nil, nil, err
	}
	body, hadBOM := bytes.CutPrefix(config, []byte(bom))
	if err := toml.Unmarshal(body, new(tree.Map)); err != nil {
		return nil, nil, fmt.Errorf("it is not valid TOML: %w", err)
	}
	newline := "\n"
	if bytes.Contains(body, []byte("\r\n")) {
		newline = "\r\n"
	}
	var out bytes.Buffer
	write := func(line string) { out.WriteString(line + mark + strconv.Itoa(exportVersion) + newline) }

	sandbox, approval := ownModes(plan.Posture)
	write("sandbox_mode = " + quote(sandbox))
	write("approval_policy = " + quote(approval))
	out.Write(shelve(body, "sandbox_mode", "approval_policy"))
	if len(body) > 0 && !bytes.HasSuffix(body, []byte("\n")) {
		out.WriteString(newline)
	}
	h := toolHook(hookCommand)
	write("[[hooks." + h.event + "]]")
	write("matcher = " + quote(h.matcher))
	write("hooks = " + h.handlers())
	if toml.Unmarshal(out.Bytes(), new(tree.Map)) != nil {
		return nil, nil, fmt.Errorf("a hook cannot be added to an inline list; write yours as [[hooks.%s]] tables", h.event)
	}
	if newConfig = out.Bytes(); hadBOM {
		newConfig = append([]byte(bom), newConfig...)
	}
	notices = []string{"Codex reads these files only in a project that you trust, and runs the hook, which holds the file rules, only after you accept it with /hooks"}
	if slices.ContainsFunc(plan.Rules, func(rule policy.Rule) bool { return rule.Class == policy.Write && rule.Action != policy.Deny }) {
		notices = append(notices, "Codex's own sandbox is set by the posture alone; write.allow does not widen it")
	}
	return newConfig, notices, nil
}

func exportRules(plan *policy.Plan, _ string, _ []byte) (content []byte, notices []string, err error) {
	for _, rule := range prefixRules(plan) {
		words := make([]string, len(rule.words))
		for i, word := range rule.words {
			words[i] = quote(word)
		}
		content = fmt.Appendf(content, "prefix_rule(pattern=[%s], decision=%s, justification=%s)%s%d\n",
			strings.Join(words, ", "), quote(rule.decision), quote(rule.justification), mark, exportVersion)
	}
	return content, nil, nil
}

func exported(content []byte) (bool, error) {
	rest, err := withdraw(content)
	return err == nil && len(rest) == 0, err
}

// withdraw undoes an export in either file. Nothing is left of a file that
// held nothing else.
func withdraw(content []byte) ([]byte, error) {
	body, hadBOM := strings.CutPrefix(string(content), bom)
	var kept []byte
	if hadBOM {
		kept = []byte(bom)
	}
	for line := range strings.Lines(body) {
		if at := strings.LastIndex(line, mark); at >= 0 {
			version, err := strconv.Atoi(strings.TrimSpace(line[at+len(mark):]))
			if err == nil && version > exportVersion {
				return nil, fmt.Errorf("it has version %d: a newer paddock wrote it; upgrade paddock", version)
			}
			if err == nil {
				continue
			}
		}
		kept = append(kept, strings.TrimPrefix(line, shelved)...)
	}
	return kept, nil
}

// shelve comments out the lines that set these top-level keys in valid TOML.
func shelve(config []byte, keys ...string) []byte {
	var parser unstable.Parser
	parser.Reset(config)
	var ranges []unstable.Range
	for parser.NextExpression() && parser.Expression().Kind == unstable.KeyValue {
		if key := parser.Expression().Key(); key.Next() && slices.Contains(keys, string(key.Node().Data)) {
			ranges = append(ranges, parser.Expression().Raw)
		}
	}
	var out []byte
	start := uint32(0)
	for line := range bytes.Lines(config) {
		end := start + uint32(len(line))
		if slices.ContainsFunc(ranges, func(r unstable.Range) bool { return start < r.Offset+r.Length && r.Offset < end }) {
			out = append(out, shelved...)
		}
		out, start = append(out, line...), end
	}
	return out
}
