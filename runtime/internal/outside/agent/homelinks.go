package agent

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"

	"github.com/paddock-sandbox/paddock/internal/abspath"
	"github.com/paddock-sandbox/paddock/policy"
)

// linkHome makes the usual names in the private HOME lead to the agent's folder, dir, and to what is shared.
// It sets aside, and does not remove, whatever else has one of them.
func (s *settings) linkHome(dir folder, plan *policy.Plan) error {
	home, err := openFolder(s.launch.Layout.Home.Host)
	if err != nil {
		return err
	}
	defer home.Close()
	// With HOME at its real path, the host's files are mounted where a link would go.
	mounted := func(name string) bool {
		return plan.HomeInPlace && slices.ContainsFunc(plan.Enforcement().Direct, func(g policy.Grant) bool {
			return abspath.Within(filepath.Join(plan.Home, name), g.Path)
		})
	}
	links := maps.Clone(s.inHome)
	for name, target := range s.inHome {
		if !mounted(name) {
			continue
		}
		if delete(links, name); target != s.launch.Layout.Agent.Inside {
			continue
		}
		entries, _ := fs.ReadDir(dir.FS(), ".")
		for _, entry := range entries {
			if each := filepath.Join(name, entry.Name()); !mounted(each) {
				links[each] = filepath.Join(target, entry.Name())
			}
		}
	}
	for name, target := range links {
		err = errors.Join(err, home.makeWay(name))
		if info, statErr := home.Lstat(name); statErr == nil && info.Mode().Type() != fs.ModeSymlink {
			_ = home.Rename(name, name+".old-"+rand.Text()[:8])
		}
		err = errors.Join(err, home.link(name, target))
	}
	return err
}
