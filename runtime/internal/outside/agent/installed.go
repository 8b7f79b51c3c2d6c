package agent

import (
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/paddock-sandbox/paddock/internal/abspath"
	"github.com/paddock-sandbox/paddock/internal/environ"
	"github.com/paddock-sandbox/paddock/internal/tree"
	"github.com/paddock-sandbox/paddock/projectors"
)

// Installed is an agent on the person's PATH.
type Installed struct {
	Name string `json:"name"`
	// Version is empty if its files do not tell.
	Version string `json:"version"`
	Tested  string `json:"tested"`
	Newer   bool   `json:"newer"`
}

// FindInstalled reads each agent's version from its files. It runs none: that would be outside any sandbox.
func FindInstalled(env environ.Env) []Installed {
	list := []Installed{}
	for _, agent := range projectors.All() {
		l := Launch{Name: agent.Name, HostEnv: env, Dir: "/"}
		path := l.lookPath(agent.Name)
		if path == "" {
			continue
		}
		found := Installed{Name: agent.Name, Tested: agent.Tested}
		real := abspath.Real(path)
		release := l.release(real)
		versions := []string{filepath.Base(release)}
		for _, manifest := range []string{packageRoot(real) + "/package.json", release + "/" + agent.Name + "-package.json"} {
			if content, _ := readJSON(manifest); filepath.Dir(manifest) != "/" {
				versions = append(versions, tree.At[string](content, "version"))
			}
		}
		if at := slices.IndexFunc(versions, func(version string) bool { return len(versionNumbers(version)) > 1 }); at >= 0 {
			found.Version = versions[at]
		}
		found.Newer = slices.Compare(versionNumbers(found.Version), versionNumbers(agent.Tested)) > 0
		list = append(list, found)
	}
	return list
}

func versionNumbers(version string) (numbers []int) {
	version, _, _ = strings.Cut(version, "-")
	for part := range strings.SplitSeq(version, ".") {
		number, err := strconv.Atoi(part)
		if err != nil {
			return nil
		}
		numbers = append(numbers, number)
	}
	return numbers
}
