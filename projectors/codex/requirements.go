package codex

import (
	"fmt"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/paddock-sandbox/paddock/internal/tree"
	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/projectors/internal/rules"
)

// prefixRule forbids, or prompts for, the commands that begin with some words.
type prefixRule struct {
	words                   []string
	decision, justification string
}

// prefixRules leaves out allows: to Codex they mean "outside its own sandbox".
func prefixRules(plan *policy.Plan) []prefixRule {
	var list []prefixRule
	for _, command := range rules.Commands(plan) {
		switch command.Action {
		case policy.Deny:
			list = append(list, prefixRule{command.Words, "forbidden", "denied by the paddock policy"})
		case policy.Ask:
			list = append(list, prefixRule{command.Words, "prompt", "the paddock policy asks first"})
		}
	}
	return list
}

// mergeRequirements adds to an organisation's requirements, of which Codex reads only one file.
func mergeRequirements(bounds limits, plan *policy.Plan, hooks []hook, search string) ([]byte, error) {
	var own strings.Builder
	if plan.Posture == policy.Deny || bounds.forbidsHooks() {
		own.WriteString("allow_managed_hooks_only = true\n")
	}
	own.WriteString("features.hooks = true\n")
	for _, h := range hooks {
		fmt.Fprintf(&own, "hooks.%s = %s\n", h.event, h.groups())
	}
	for _, rule := range prefixRules(plan) {
		tokens := make([]string, len(rule.words))
		for i, word := range rule.words {
			tokens[i] = "{token=" + quote(word) + "}"
		}
		fmt.Fprintf(&own, "[[rules.prefix_rules]]\npattern = [%s]\ndecision = %s\njustification = %s\n",
			strings.Join(tokens, ","), quote(rule.decision), quote(rule.justification))
	}

	merged, added := tree.Clone(bounds.requirements), tree.Map{}
	if err := toml.Unmarshal([]byte(own.String()), &added); err != nil {
		return nil, err
	}
	tree.Merge(merged, added)
	if search == cachedSearch || search == noSearch {
		merged["allowed_web_search_modes"] = []string{search}
	}
	return toml.Marshal(merged)
}
