package team

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/paddock-sandbox/paddock/internal/abspath"
	"github.com/paddock-sandbox/paddock/internal/printable"
)

const (
	skillFile      = "SKILL.md"
	maxSkillFile   = 1 << 20
	maxDescription = 1024
)

// Skill is a folder of instructions that an agent reads when it needs them.
type Skill struct {
	Name, Description string
	// File is the real path of its SKILL.md.
	File string
	// Personal is set for one of the person's, as against the project's.
	Personal bool

	folder, text string
}

// FindSkills picks the named skills from the project's folders of skills, else from the person's.
func FindSkills(names, projectFolders, personalFolders []string) ([]Skill, error) {
	if len(names) == 0 {
		return nil, nil
	}
	tiers := [][]Skill{listSkills(projectFolders, false), listSkills(personalFolders, true)}
	var chosen []Skill
	for _, name := range names {
		skill, err := pickSkill(name, tiers)
		if err != nil {
			return nil, err
		}
		if !slices.Contains(chosen, skill) {
			chosen = append(chosen, skill)
		}
	}
	return chosen, nil
}

func pickSkill(name string, tiers [][]Skill) (Skill, error) {
	var known []string
	for _, tier := range tiers {
		var found []Skill
		for _, skill := range tier {
			known = append(known, skill.Name)
			// People keep copies of one skill for several agents.
			copied := slices.ContainsFunc(found, func(other Skill) bool { return other.text == skill.text && other.folder == skill.folder })
			if !copied && (strings.EqualFold(skill.Name, name) || strings.EqualFold(skill.folder, name)) {
				found = append(found, skill)
			}
		}
		if len(found) > 1 {
			return Skill{}, fmt.Errorf("the skill %q is ambiguous: it may be %s or %s; rename or remove one",
				name, printable.Text(found[0].File), printable.Text(found[1].File))
		}
		if len(found) == 1 {
			return found[0], nil
		}
	}
	if len(known) == 0 {
		return Skill{}, fmt.Errorf("there is no skill %q; add it to the project as .agents/skills/NAME/%s, or take it off the list", name, skillFile)
	}
	slices.Sort(known)
	return Skill{}, fmt.Errorf("there is no skill %q; name one of %s", name, printable.Text(clip(strings.Join(slices.Compact(known), ", "), keptText)))
}

func listSkills(folders []string, personal bool) (skills []Skill) {
	for _, folder := range folders {
		entries, _ := os.ReadDir(folder)
		for _, entry := range entries {
			file := abspath.Real(filepath.Join(folder, entry.Name(), skillFile))
			if text, err := readText(file, maxSkillFile); err == nil {
				skill := describeSkill(entry.Name(), text)
				skill.File, skill.Personal = file, personal
				skills = append(skills, skill)
			}
		}
	}
	return skills
}

// describeSkill reads the front matter. Without any that parses, the folder's name is all there is.
func describeSkill(folder, text string) Skill {
	var front struct{ Name, Description string }
	if rest, ok := strings.CutPrefix(text, "---"); ok {
		head, _, _ := strings.Cut(rest, "\n---")
		_ = yaml.Unmarshal([]byte(head), &front)
	}
	oneLine := func(text string) string {
		return printable.Text(clip(strings.Join(strings.Fields(text), " "), maxDescription))
	}
	if front.Name == "" {
		front.Name = folder
	}
	return Skill{Name: oneLine(front.Name), Description: oneLine(front.Description), folder: folder, text: text}
}
