// Package home readies the private HOME on the host: the layers over the host's caches, and links to
// granted folders where it cannot be at its real path.
package home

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

// wantedLinks maps names in the private HOME to the host paths that the policy grants
// under the real one, so that "~/datasets" means the same on both sides.
func wantedLinks(plan *policy.Plan) map[string]string {
	if plan.HomeInPlace {
		return nil
	}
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

// Links are the links that one run has in the private HOME.
type Links struct {
	dir    string
	home   *os.Root
	wanted map[string]string
	made   []string
}

// Link makes the links that the plan calls for in dir, the private HOME, and says which it could not make.
// An earlier sandbox wrote that folder, so no link in it is followed out.
func Link(plan *policy.Plan, dir string) (l *Links, warnings []string) {
	l = &Links{dir: dir, wanted: wantedLinks(plan)}
	if len(l.wanted) == 0 {
		return l, nil
	}
	var err error
	if l.home, err = os.OpenRoot(dir); err != nil {
		return l, []string{printable.Text(err.Error())}
	}
	for _, name := range slices.Sorted(maps.Keys(l.wanted)) {
		_ = l.home.MkdirAll(filepath.Dir(name), 0o700)
		if info, err := l.home.Lstat(name); err == nil && info.IsDir() {
			_ = l.home.Remove(name) // only if it is empty, as an earlier run's mount point is
		}
		if l.home.Symlink(l.wanted[name], name) == nil || l.inPlace(name) {
			l.made = append(l.made, name)
		} else {
			warnings = append(warnings, fmt.Sprintf("the private HOME has its own ~/%s; the host's is at %s",
				printable.Text(name), printable.Text(l.wanted[name])))
		}
	}
	return l, warnings
}

func (l *Links) inPlace(name string) bool {
	target, _ := l.home.Readlink(name)
	return target == l.wanted[name]
}

// Replaced has a warning for each link that the command replaced with a file, as sed -i does.
func (l *Links) Replaced() (warnings []string) {
	for _, name := range l.made {
		if _, err := l.home.Lstat(name); err == nil && !l.inPlace(name) {
			warnings = append(warnings, fmt.Sprintf("the command replaced the link ~/%s, so its change is in %s and not in %s",
				printable.Text(name), printable.Text(filepath.Join(l.dir, name)), printable.Text(l.wanted[name])))
		}
	}
	return warnings
}

// Close removes the links unless another sandbox shares the HOME, which use, the project's lock, tells.
// Under another policy they would dangle, and keep tools from making folders of those names.
func (l *Links) Close(use *os.File) error {
	if l.home == nil {
		return nil
	}
	if state.Alone(use) {
		for name := range l.wanted {
			if l.inPlace(name) {
				_ = l.home.Remove(name)
			}
		}
	}
	return l.home.Close()
}
