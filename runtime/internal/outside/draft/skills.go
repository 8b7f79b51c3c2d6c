package draft

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/paddock-sandbox/paddock/projectors"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/team"
)

// findSkills finds those that the role names, in every agent's folders, and returns what must be readable for them.
func (d *Draft) findSkills() (read []string, err error) {
	p := d.Loaded.Policy
	if name := p.Team[p.Role].Agent; name != "" && !slices.Contains(projectors.Projected(), name) {
		return nil, fmt.Errorf("the role %q names the agent %q; use %s", p.Role, name, strings.Join(projectors.Projected(), " or "))
	}
	var project, personal []string
	for _, agent := range projectors.All() {
		for _, folder := range agent.Skills.Project {
			project = append(project, filepath.Join(d.Site.Project.Root, folder))
		}
		for _, folder := range agent.Skills.Home {
			personal = append(personal, filepath.Join(d.Site.Dirs.Home, folder))
		}
	}
	if d.Skills, err = team.FindSkills(p.Team[p.Role].Skills, project, personal); err != nil {
		return nil, fmt.Errorf("refusing to start the role %q: %w", p.Role, err)
	}
	for _, skill := range d.Skills {
		if skill.Personal {
			read = append(read, filepath.Dir(skill.File))
		}
	}
	return read, nil
}
