// Package starter writes a first policy for a project.
package starter

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/paddock-sandbox/paddock/internal/printable"
	"github.com/paddock-sandbox/paddock/policy"
)

// managers lists the files that show that a project uses a package manager, and how its tests are run.
var managers = [...]struct{ markers, test string }{
	{"package.json", "npm test"},
	{"go.mod go.work", "go test"},
	{"pyproject.toml requirements.txt setup.py Pipfile", "pytest"},
	{"Cargo.toml", "cargo test"},
	{"pom.xml", "mvn test"},
	{"Gemfile", "bundle exec rake"},
}

// Setting is a line of policy that suits a project.
type Setting struct {
	// Reason is one sentence for the person. Both texts are safe to print.
	Reason, Line string
	// Detail is for this machine, and stays out of the file.
	Detail   string
	Accepted bool
}

// String is the line with its detail, indented.
func (s Setting) String() string { return "  " + s.Line + "\n" + s.Detail }

// Starter is a first policy.
type Starter struct {
	Settings       []Setting
	tests, scripts []string
}

// Look proposes settings for a project. Nothing that the project holds can add a host or a path to them.
func Look(project string, registries []policy.Registry) *Starter {
	has := func(name string) bool {
		_, err := os.Lstat(filepath.Join(project, name))
		return err == nil
	}
	s := &Starter{scripts: slices.DeleteFunc([]string{"Makefile", "justfile", "Taskfile.yml", "Dockerfile"}, func(name string) bool { return !has(name) })}
	usesPackages := false
	for _, m := range managers {
		for name := range strings.FieldsSeq(m.markers) {
			if has(name) && !slices.Contains(s.tests, m.test) {
				s.tests = append(s.tests, m.test)
			}
			below, _ := fs.Glob(os.DirFS(project), "*/"+name)
			usesPackages = usesPackages || has(name) || len(below) > 0
		}
	}
	propose := func(suits bool, reason, key string, entries ...string) {
		if suits {
			s.Settings = append(s.Settings, Setting{Reason: reason, Line: key + " = " + list(entries), Accepted: true})
		}
	}
	propose(usesPackages, "Download from the package registries that your own tools use, and publish nothing.", "network.allow", policy.Registries)
	for _, registry := range registries {
		if usesPackages {
			s.Settings[0].Detail += fmt.Sprintf("    %-6s %s\n", registry.Tool, printable.Text(registry.URL))
		}
	}
	propose(has("package.json"), "Add and update plain dependencies in package.json without asking.", "approve", "dependencies")
	secrets := findSecrets(project)
	propose(len(secrets) > 0, "Hide these files, which look like credentials.", "read.deny", secrets...)
	return s
}

// Ask has the person accept or refuse each setting.
func (s *Starter) Ask(in io.Reader, out io.Writer) error {
	answers := bufio.NewScanner(in)
	for i := 0; i < len(s.Settings); {
		fmt.Fprintf(out, "%s\n%vAccept? [Y/n] ", s.Settings[i].Reason, s.Settings[i])
		if !answers.Scan() {
			return errors.New("no answer came, so nothing was written; --yes accepts every setting")
		}
		switch answer := strings.ToLower(strings.TrimSpace(answers.Text())); answer {
		case "", "y", "yes", "n", "no":
			s.Settings[i].Accepted = !strings.HasPrefix(answer, "n")
			i++
		}
		fmt.Fprintln(out)
	}
	return nil
}

// Policy is the commented file. A setting that was refused stays in it as a comment.
func (s *Starter) Policy() string {
	var b strings.Builder
	b.WriteString("# What a sandbox may do in this project. \"paddock plan\" shows the effect.\nversion = 1\n")
	for _, setting := range s.Settings {
		if fmt.Fprintf(&b, "\n# %s\n", setting.Reason); !setting.Accepted {
			b.WriteString("# ")
		}
		b.WriteString(setting.Line + "\n")
	}
	b.WriteString(`
# The answer where no rule matches: "allow", "ask", or "deny", which makes the project read-only.
# posture = "ask"

# The project is readable and writable, except for config that runs outside the sandbox.
# Paths start at the project root, "~/" or "/".
# read.allow = ["~/datasets"]
# write.deny = ["generated"]

# Let git pull, and push these branches, with your credentials staying outside.
# git.push = ["agent/*"]
`)
	if len(s.scripts) > 0 {
		fmt.Fprintf(&b, "\n# Protect these too if you run them outside the sandbox.\n# protect = %s\n", list(s.scripts))
	}
	b.WriteString("\n# Guard rails in the agent, as whole-word prefixes.\ncommands.ask = [\"git push\"]\n")
	if len(s.tests) > 0 {
		fmt.Fprintf(&b, "# commands.allow = %s\n", list(s.tests))
	}
	return b.String()
}

func list(words []string) string { return `["` + strings.Join(words, `", "`) + `"]` }

// CheckFree fails if the project has a policy already.
func CheckFree(project string) error {
	path := filepath.Join(project, "paddock.toml")
	if _, err := os.Lstat(path); err == nil {
		return errTaken(path)
	}
	return nil
}

func errTaken(path string) error {
	return fmt.Errorf("%s is already there, and stays as it is.\n  `paddock init --print` shows what a new one would hold", printable.Text(path))
}

// Create writes the project's paddock.toml, unless anything has that name, and returns its path.
func Create(project, text string) (string, error) {
	path := filepath.Join(project, "paddock.toml")
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if errors.Is(err, fs.ErrExist) {
		return "", errTaken(path)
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
