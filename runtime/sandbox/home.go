package sandbox

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/paddock-sandbox/paddock/internal/abspath"
	"github.com/paddock-sandbox/paddock/internal/printable"
	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/state"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/view"
)

// homeLinks maps names in the private HOME to the host paths that the policy grants
// under the real one, so that "~/datasets" means the same on both sides.
func homeLinks(plan *policy.Plan) map[string]string {
	granted := slices.Clone(plan.Network.Sockets)
	for _, rule := range plan.Rules {
		if rule.Action != policy.Deny && (rule.Class == policy.Read || rule.Class == policy.Write || rule.Class == policy.Delete) {
			plan.Locate(rule, func(base, _ string) { granted = append(granted, base) })
		}
	}
	if slices.Contains(granted, plan.Home) {
		for _, entry := range view.ListHost(plan.Home) {
			// Dot folders stay private: tools must be able to write their caches.
			if entry.Name[0] != '.' {
				granted = append(granted, filepath.Join(plan.Home, entry.Name))
			}
		}
	}
	links := map[string]string{}
	for _, path := range granted {
		inGrantedFolder := slices.ContainsFunc(granted, func(other string) bool {
			return other != path && other != plan.Home && abspath.Within(plan.Home, other) && abspath.Within(other, path)
		})
		if path != plan.Home && abspath.Within(plan.Home, path) && !abspath.Within(plan.Project, path) && !inGrantedFolder {
			links[path[len(plan.Home)+1:]] = path
		}
	}
	return links
}

// linkHome makes those links. An earlier sandbox wrote this folder, so no link in it is followed out.
func (s *Sandbox) linkHome() {
	links := homeLinks(s.plan)
	if len(links) == 0 {
		return
	}
	home, err := os.OpenRoot(s.layout.Home.Host)
	if err != nil {
		s.warnings = append(s.warnings, printable.Text(err.Error()))
		return
	}
	inPlace := func(name string) bool {
		target, _ := home.Readlink(name)
		return target == links[name]
	}
	var made []string
	for _, name := range slices.Sorted(maps.Keys(links)) {
		_ = home.MkdirAll(filepath.Dir(name), 0o700)
		if home.Symlink(links[name], name) == nil || inPlace(name) {
			made = append(made, name)
		} else {
			s.warnings = append(s.warnings, fmt.Sprintf("the private HOME has its own ~/%s; the host's is at %s",
				printable.Text(name), printable.Text(links[name])))
		}
	}
	s.onRelease(func() error {
		for _, name := range made {
			// As sed -i does to a link.
			if _, err := home.Lstat(name); err == nil && !inPlace(name) {
				s.say("the command replaced the link ~/%s, so its change is in %s and not in %s", printable.Text(name),
					printable.Text(filepath.Join(s.layout.Home.Host, name)), printable.Text(links[name]))
			}
		}
		// Under another policy they would dangle, and keep tools from making folders of those names.
		if state.Alone(s.use) {
			for name := range links {
				if inPlace(name) {
					_ = home.Remove(name)
				}
			}
		}
		return home.Close()
	})
}
