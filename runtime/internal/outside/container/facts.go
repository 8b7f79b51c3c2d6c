package container

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/internal/abspath"
	"github.com/paddock-sandbox/paddock/internal/printable"
	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/projectors"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/view"
)

// Kernel adapts what was found by trying to a container, where paddock makes no
// namespaces. Nothing else could stand in for Landlock or the broker, so it refuses to go without.
func Kernel(found policy.Host) (policy.Host, error) {
	found.Container, found.Namespaces, found.PIDNamespace = true, false, false
	found.NamespacesCause = "paddock mounts nothing inside a container"
	found.NamespacesRemedy = "Keep what the rule hides out of the project and of the temp folders"
	const remedy = "Use Linux 5.19 or later, and a seccomp profile that allows seccomp and the landlock_ calls and has no listener of its own"
	switch {
	case found.LandlockABI == 0:
		return found, fmt.Errorf("the policy cannot be enforced without Landlock: %s.\n  %s", found.LandlockCause, remedy)
	case !found.Broker:
		return found, fmt.Errorf("the policy cannot be enforced without a seccomp listener: %s.\n  %s", found.BrokerCause, remedy)
	}
	return found, nil
}

// AddFolders adds what may be read and written besides the project. f has its Project, Home and Links.
func AddFolders(f *policy.Facts, p *policy.Policy, mounts Mounts) {
	folders, volumes := mounts.Scratch(f.Project, f.Home)
	readDenies := deniedPaths(f, p, policy.Read)
	denies := append(deniedPaths(f, p, policy.Write), readDenies...)
	for _, folder := range folders {
		// A rule does not reach into a private folder from above, so such a folder must not become one.
		denied := abspath.WithinAny(denies, folder)
		if !denied && abspath.Real(folder) == folder && unix.Access(folder+"/.", unix.W_OK) == nil {
			f.Private = append(f.Private, folder)
		}
	}
	// Landlock can leave a path out only by granting everything around it.
	holes := slices.DeleteFunc(readDenies, func(path string) bool { return abspath.Within(f.Project, path) })
	readable, _ := view.Split("/", holes, view.ListHost)
	readable = slices.DeleteFunc(readable, func(path string) bool { return slices.Contains(f.Private, path) })
	f.System = slices.Concat(f.System, readable, volumes)
}

// deniedPaths are what deny rules of a class name with no wildcard, as written and as resolved.
func deniedPaths(f *policy.Facts, p *policy.Policy, class policy.Class) (paths []string) {
	for _, rule := range p.Rules {
		if rule.Class == class && rule.Action == policy.Deny {
			f.Locate(rule, func(base, wildcard string) {
				if wildcard == "" {
					paths = append(paths, base, abspath.Real(base))
				}
			})
		}
	}
	return paths
}

// CheckGrants refuses a write grant that the image has steered into a volume, by its HOME or by a link.
func CheckGrants(f *policy.Facts, p *policy.Policy, mounts Mounts) (err error) {
	for _, rule := range p.Rules {
		if rule.Action == policy.Deny || rule.Class != policy.Write && rule.Class != policy.Delete {
			continue
		}
		f.Locate(rule, func(base, _ string) {
			target := abspath.Real(base)
			steered := strings.HasPrefix(rule.Pattern, "~") || mounts.holding(base) != mounts.holding(target)
			if steered && !mounts.InImage(target) {
				err = fmt.Errorf("%s leads to %s, in a volume, only by the image's HOME or links.\n  If that is meant, name the real path", rule, printable.Text(target))
			}
		})
	}
	return err
}

// CheckProject refuses a working folder, which an image can choose, that lies in or
// just above protected config. As the project, it would take those files off the list.
func CheckProject(project string) error {
	builtIn, err := policy.Resolve([]*policy.Document{policy.Default()}, policy.Options{Agents: projectors.Files()})
	if err != nil {
		return err
	}
	for dir := filepath.Dir(project); dir != "/"; dir = filepath.Dir(dir) {
		plan, err := policy.Compile(builtIn, policy.Facts{Project: dir})
		if err != nil {
			return err
		}
		if plan.Check(policy.Write, project).Protected || plan.Anchors(project) ||
			abspath.Within(filepath.Join(dir, ".git"), project) {
			return fmt.Errorf("the working folder %s holds protected config of %s.\n  Set the container's working folder to the project's root",
				printable.Text(project), printable.Text(dir))
		}
	}
	return nil
}
