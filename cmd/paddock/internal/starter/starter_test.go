package starter

import (
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/paddock-sandbox/paddock/policy"
)

func newProject(t *testing.T, files map[string]string) string {
	t.Helper()
	project := t.TempDir()
	for name, text := range files {
		path := filepath.Join(project, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	return project
}

func compile(t *testing.T, project, text string) *policy.Plan {
	t.Helper()
	doc, err := policy.Parse("paddock.toml", []byte(text))
	if err != nil {
		t.Fatalf("%v\n%s", err, text)
	}
	p, err := policy.Resolve([]*policy.Document{doc}, policy.Options{})
	if err != nil {
		t.Fatal(err)
	}
	plan, err := policy.Compile(p, policy.Facts{Project: project})
	if err != nil {
		t.Fatal(err)
	}
	return plan
}

func TestSecretsAreHiddenAndExamplesAreNot(t *testing.T) {
	const key = "-----BEGIN PRIVATE KEY-----"
	secret := map[string]string{
		".env": "", "api/.env.production": "", "tls/server.pem": key, "deploy/id_ed25519": key, "gcp-key.json": `{"private_key": ""}`,
		"!\"]\nnetwork.shared = true #é.key": key,
	}
	open := map[string]string{
		".env.example": "", "tls/ca.pem": "-----BEGIN CERTIFICATE-----", "testdata/test.key": key, "package.json": "", "keys.json": "{}", "Makefile": "",
	}
	all := map[string]string{}
	for _, files := range []map[string]string{secret, open} {
		for name, text := range files {
			all[name] = text
		}
	}
	project := newProject(t, all)
	text := Look(project, nil).Policy()
	plan := compile(t, project, text)
	for name := range all {
		if _, hidden := secret[name]; plan.Check(policy.Read, filepath.Join(project, name)).Permits() == hidden {
			t.Errorf("%q: want hidden=%v by:\n%s", name, hidden, text)
		}
	}
	if plan.Network.Shared {
		t.Errorf("a file's name became a setting:\n%s", text)
	}

	// Each suggestion works once its comment sign is gone.
	var lines []string
	for line := range strings.Lines(text) {
		if strings.Contains(line, " = ") {
			line = strings.TrimPrefix(line, "# ")
		}
		lines = append(lines, line)
	}
	compile(t, project, strings.Join(lines, ""))
}

func TestOnlyAcceptedSettingsTakeEffect(t *testing.T) {
	project := newProject(t, map[string]string{"package.json": "", ".env": ""})
	s := Look(project, nil)
	if err := s.Ask(strings.NewReader("what\nNo\n\ny\n"), io.Discard); err != nil {
		t.Fatal(err)
	}
	plan := compile(t, project, s.Policy())
	if plan.NamesRegistries() || !slices.Equal(plan.Approve, []string{"dependencies"}) || plan.Check(policy.Read, project+"/.env").Permits() {
		t.Errorf("got:\n%s", s.Policy())
	}
	if err := Look(project, nil).Ask(strings.NewReader("y\n"), io.Discard); err == nil {
		t.Error("silence was taken for a yes")
	}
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
