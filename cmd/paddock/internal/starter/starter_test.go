package starter

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/paddock-sandbox/paddock/policy"
)

func allowedHosts(t *testing.T, text string) (hosts []string) {
	t.Helper()
	doc, err := policy.Parse("paddock.toml", []byte(text))
	if err != nil {
		t.Fatalf("%v\n%s", err, text)
	}
	p, err := policy.Resolve([]*policy.Document{doc}, policy.Options{})
	if err != nil {
		t.Fatal(err)
	}
	for _, r := range p.Rules {
		if r.Class == policy.Net {
			hosts = append(hosts, r.Pattern)
		}
	}
	return hosts
}

func TestHostsComeFromTheUsersSettingsOnly(t *testing.T) {
	home := t.TempDir()
	env := map[string]string{"HOME": home, "PATH": home + "/sdk/bin", "PIP_INDEX_URL": "https://me:SECRET@py.example/simple"}
	for name, text := range map[string]string{
		".npmrc": "\ufeff; registry=https://old.example\r\nregistry = \"https://npm.example/SECRET/\"\r\n@co:registry=http://localhost/\r\n" +
			"@x:registry=https://SECRET:12/34@x.example/\r\n//npm.example/:_authToken=SECRET\r\n",
		"sdk/bin/go":           "",
		"sdk/go.env":           "GOPROXY=https://default.example,direct\nGOSUMDB=sums.example+SECRET\n",
		".config/go/env":       "GOPROXY=https://u:SECRET@go.example:8443|mirror.example,direct\n",
		".config/pip/pip.conf": "[global]\nindex-url = https://unused.example\nextra-index-url =\n  https://a.example/?t=SECRET\n  https://npm.example\n",
		".cargo/config.toml":   "[source.mine]\nregistry = 'sparse+https://rs.example/'\n[registries.co]\nindex = 'file:///x'\ntoken = 'SECRET'\n",
		"p/.npmrc":             "registry=https://project.example\n",
		"p/package.json":       "", "p/go.mod": "", "p/setup.py": "", "p/Cargo.toml": "", "p/.env": "", "p/Makefile": "",
		"js/package.json": "",
	} {
		path := filepath.Join(home, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	getenv := func(name string) string { return env[name] }
	text := Policy(home+"/p", getenv)
	want := []string{"npm.example", "localhost:80", "go.example:8443", "mirror.example", "sums.example", "py.example", "a.example", "rs.example"}
	if got := allowedHosts(t, text); !slices.Equal(got, want) || strings.Contains(strings.ToUpper(text), "SECRET") {
		t.Errorf("got %v in:\n%s", got, text)
	}
	if got := allowedHosts(t, Policy(home+"/js", getenv)); !slices.Equal(got, want[:2]) {
		t.Errorf("a project with npm alone got %v", got)
	}
	env["npm_config_userconfig"] = home + "/p/.npmrc"
	if text := Policy(home+"/p", getenv); strings.Contains(text, "project.example") {
		t.Errorf("the project chose a host:\n%s", text)
	}

	// Each suggestion works once its comment sign is gone.
	var lines []string
	for line := range strings.Lines(text) {
		if strings.Contains(line, " = ") {
			line = strings.TrimPrefix(line, "# ")
		}
		lines = append(lines, line)
	}
	allowedHosts(t, strings.Join(lines, ""))
}

func TestCreateReplacesNothing(t *testing.T) {
	project := t.TempDir()
	if err := os.Symlink("elsewhere", project+"/paddock.toml"); err != nil {
		t.Fatal(err)
	}
	if _, err := Create(project, "version = 1\n"); err == nil || !strings.Contains(err.Error(), "already there") {
		t.Errorf("got %v", err)
	}
	if _, err := os.Stat(project + "/elsewhere"); err == nil {
		t.Error("it wrote through the link")
	}
}
