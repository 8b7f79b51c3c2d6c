// Package starter writes a first policy for a project.
package starter

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/paddock-sandbox/paddock/internal/printable"
)

// manager is a package manager, and the files that show that a project uses it.
type manager struct {
	name, test string
	markers    []string
	registries func(settings) []string
}

func managers() []manager {
	return []manager{
		{"npm", "npm test", []string{"package.json"}, settings.npm},
		{"Go", "go test", []string{"go.mod", "go.work"}, settings.golang},
		{"pip", "pytest", []string{"pyproject.toml", "requirements.txt", "setup.py", "Pipfile"}, settings.pip},
		{"Cargo", "cargo test", []string{"Cargo.toml"}, settings.cargo},
	}
}

// Policy returns a commented policy. Of the project it looks only at which names exist, so nothing
// that the project holds can add a host.
func Policy(project string, getenv func(string) string) string {
	has := func(name string) bool {
		_, err := os.Lstat(filepath.Join(project, name))
		return err == nil
	}
	used := slices.DeleteFunc(managers(), func(m manager) bool { return !slices.ContainsFunc(m.markers, has) })
	var b strings.Builder
	b.WriteString(`# What a sandbox may do in this project. "paddock plan" shows the effect.
version = 1

# The answer where no rule matches: "allow", "ask", or "deny", which makes the project read-only.
# posture = "ask"

# The project is readable and writable, except for config that runs outside the sandbox.
# Paths start at the project root, "~/" or "/".
# read.allow = ["~/datasets"]
# write.deny = ["generated"]
`)
	if has(".env") || has(".env.local") {
		b.WriteString("\n# This project has a .env file. Hiding it needs a host that allows user namespaces.\n" +
			"# read.deny = [\"**/.env\", \"**/.env.local\"]\n")
	}
	if scripts := slices.DeleteFunc([]string{"Makefile", "justfile", "Taskfile.yml", "Dockerfile"}, func(name string) bool { return !has(name) }); len(scripts) > 0 {
		fmt.Fprintf(&b, "\n# Protect these too if you run them outside the sandbox.\n# protect = %s\n", list(scripts))
	}
	b.WriteString("\n# Guard rails in the agent, as whole-word prefixes.\ncommands.ask = [\"git push\"]\n")
	var tests []string
	for _, m := range used {
		tests = append(tests, m.test)
	}
	if len(tests) > 0 {
		fmt.Fprintf(&b, "# commands.allow = %s\n", list(tests))
	}
	writeHosts(&b, used, settings{getenv: getenv, project: project})
	return b.String()
}

func writeHosts(b *strings.Builder, used []manager, s settings) {
	b.WriteString("\n# The agent reaches its own model. A run that is refused a host ends with the line to add here.\n")
	var lines, seen []string
	for _, m := range used {
		hosts := hostsOf(m.registries(s))
		if len(hosts) == 0 {
			fmt.Fprintf(b, "# Your %s settings name no registry.\n", m.name)
		}
		for _, host := range hosts {
			if !slices.Contains(seen, host) {
				seen = append(seen, host)
				lines = append(lines, fmt.Sprintf("  %q, # from your %s settings\n", host, m.name))
			}
		}
	}
	if len(lines) == 0 {
		b.WriteString("# network.allow = [\"example.org\", \"127.0.0.1:5432\"]\n")
		return
	}
	b.WriteString("network.allow = [\n" + strings.Join(lines, "") + "]\n")
}

func list(words []string) string { return `["` + strings.Join(words, `", "`) + `"]` }

// Create writes the project's paddock.toml, unless anything has that name, and returns its path.
func Create(project, text string) (string, error) {
	path := filepath.Join(project, "paddock.toml")
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if errors.Is(err, fs.ErrExist) {
		return "", fmt.Errorf("%s is already there, and stays as it is.\n  `paddock init --print` shows what a new one would hold", printable.Text(path))
	} else if err != nil {
		return "", errors.New(printable.Text(err.Error()))
	}
	_, err = file.WriteString(text)
	if err = errors.Join(err, file.Close()); err != nil {
		// Half a policy could be a looser one.
		return "", errors.Join(err, os.Remove(path))
	}
	return path, nil
}
