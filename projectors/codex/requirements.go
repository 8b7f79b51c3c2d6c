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
func mergeRequirements(organisation []byte, plan *policy.Plan, hooks []hook) ([]byte, error) {
	var own strings.Builder
	if plan.Posture == policy.Deny || forbidsHooks(organisation) {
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

	merged, added := tree.Map{}, tree.Map{}
	if err := toml.Unmarshal(organisation, &merged); err != nil {
		return nil, fmt.Errorf("your organisation's %s cannot be read: %w", requirementsFile, err)
	}
	if err := toml.Unmarshal([]byte(own.String()), &added); err != nil {
		return nil, err
	}
	tree.Merge(merged, added)
	return toml.Marshal(merged)
}

func forbidsHooks(requirements []byte) bool {
	var file struct {
		ManagedOnly bool `toml:"allow_managed_hooks_only"`
		Features    struct {
			Hooks *bool `toml:"hooks"`
		} `toml:"features"`
	}
	_ = toml.Unmarshal(requirements, &file)
	return file.ManagedOnly || file.Features.Hooks != nil && !*file.Features.Hooks
}
