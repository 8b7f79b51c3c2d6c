package team

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/paddock-sandbox/paddock/internal/abspath"
	"github.com/paddock-sandbox/paddock/internal/plaintext"
	"github.com/paddock-sandbox/paddock/internal/printable"
	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/gitrepo"
)

// maxBrief bounds a brief and the project's context. Codex takes both in one argument, of at most 128 KiB.
const maxBrief = 32 << 10

// Context is what an agent is told after the rules, always in this order: the project's context, the role,
// its skills, the hand-off. It is "" for a role that says nothing of itself and takes nothing over.
func Context(plan *policy.Plan, skills []Skill, handOff string) (string, error) {
	member, ok := plan.Team[plan.Role]
	if !ok {
		return handOff, nil
	}
	role := "# Your role\n\nYou are " + printable.Text(plan.Role) + ".\n"
	if member.Instructions != "" {
		brief, err := readShown(plan, member.Instructions)
		if err != nil {
			return "", fmt.Errorf("its instructions: %w", err)
		}
		role += "\n" + strings.TrimSpace(brief) + "\n"
	}
	listed, err := listOf(plan, skills)
	if err != nil {
		return "", err
	}
	return strings.Join([]string{projectContext(plan), role, listed, handOff}, "\n"), nil
}

// projectContext is the first of the project's instruction files, so that roles on different agents share one.
func projectContext(plan *policy.Plan) string {
	for _, name := range append([]string{"AGENTS.md"}, plan.Agents.Instructions...) {
		if text, err := readShown(plan, filepath.Join(plan.Project, name)); err == nil {
			return "# The project\n\nFrom its " + name + ":\n\n" + strings.TrimSpace(text) + "\n"
		}
		if info, err := os.Stat(filepath.Join(plan.Project, name)); err == nil && info.Size() > maxBrief {
			return "# The project\n\nIts " + name + " is too long to show here. Read it before you start.\n"
		}
	}
	return ""
}

func listOf(plan *policy.Plan, skills []Skill) (string, error) {
	if len(skills) == 0 {
		return "", nil
	}
	text := "# Your skills\n\nYou have these and no others. When one fits the work, read its file first and follow it.\n\n"
	for _, skill := range skills {
		if d := plan.Check(policy.Read, skill.File); !d.Permits() {
			return "", fmt.Errorf("its skill at %s is hidden from it (%s); allow reading that, or take the skill off the list", printable.Text(skill.File), d.Rule)
		}
		text += fmt.Sprintf("- %s: %s (%s)\n", skill.Name, skill.Description, printable.Text(skill.File))
	}
	return text, nil
}

// readShown reads a file for the model. Anyone can commit a name or a link in the project, so by
// way of one the model gets only what the role may read. A path outside has been trusted.
func readShown(plan *policy.Plan, path string) (string, error) {
	real := abspath.Real(path)
	if d := plan.Check(policy.Read, real); abspath.Within(plan.Project, path) && !d.Permits() {
		return "", fmt.Errorf("%s is hidden from it (%s); name a file that it may read", printable.Text(real), d.Rule)
	}
	text, err := readText(real, maxBrief)
	if err != nil {
		return "", fmt.Errorf("%s; name a text file of at most %d KiB", printable.Text(err.Error()), maxBrief>>10)
	}
	return text, nil
}

func readText(path string, limit int64) (string, error) {
	content, err := gitrepo.ReadRegular(path, limit)
	text := string(plaintext.Decode(content))
	if err == nil && strings.ContainsRune(text, 0) {
		err = errors.New(path + " is not text")
	}
	return strings.ToValidUTF8(text, "\ufffd"), err
}
