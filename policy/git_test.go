package policy_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/paddock-sandbox/paddock/policy"
)

func gitLayers(t *testing.T, texts ...string) []*policy.Document {
	t.Helper()
	layers := []*policy.Document{policy.Default()}
	for _, text := range texts {
		d, err := policy.Parse("p.toml", []byte("version = 1\n"+text))
		if err != nil {
			t.Fatal(err)
		}
		layers = append(layers, d)
	}
	return layers
}

func TestWhichBranchesMayBePushed(t *testing.T) {
	layers := gitLayers(t, `git.push = ["agent/*", "refs/heads/fix", "a*b*c"]`, "[roles.own]\ngit.push = 'own'\n[roles.reader]\ngit.push = []\n[roles.off]\ngit.fetch = false\n[roles.heir]")
	branches := []string{"agent/x", "agent/x/y", "agent", "fix", "fix2", "abc", "a-b-b-c", "ac", "own", "main"}
	for role, want := range map[string]string{
		"": "fetch agent/x agent/x/y fix abc a-b-b-c", "heir": "fetch agent/x agent/x/y fix abc a-b-b-c", "own": "fetch own", "reader": "fetch", "off": "",
	} {
		p, err := policy.Resolve(layers, policy.Options{Role: role})
		if err != nil {
			t.Fatal(err)
		}
		got := slices.DeleteFunc(slices.Clone(branches), func(name string) bool { return !p.CheckPush(name).Permits() })
		if p.Git.Fetch {
			got = slices.Insert(got, 0, "fetch")
		}
		if strings.Join(got, " ") != want || !p.AnyRoleMayPush("own") || !p.AnyRoleMayPush("fix") || p.AnyRoleMayPush("main") {
			t.Errorf("role %q: got %q", role, got)
		}
	}
}

func TestBadGitKeys(t *testing.T) {
	for text, want := range map[string]string{
		`git.push = "refs/tags/*"`: "only branches", `git.push = "+main"`: "forced update", `git.push = "a:b"`: "not the name of a branch",
		`git.push = "agent/"`: "not the name of a branch", "git.push = 'a'\ngit.fetch = false": "implies git.fetch", `git.fetch = "yes"`: "true or false",
	} {
		if _, err := policy.Parse("p.toml", []byte("version = 1\n"+text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", text, err)
		}
	}
}

func TestGitKeysWiden(t *testing.T) {
	for _, c := range []struct {
		lower, upper string
		widens       bool
	}{
		{"", "git.fetch = true", true},
		{"git.fetch = true", "git.push = 'a'", true},
		{"git.push = 'a/*'", "git.push = 'a*'", true},
		{"git.push = 'a/*'", "git.push = 'a/b/*'\ngit.fetch = true", false},
		{"git.push = 'a/*'", "git.fetch = false", false},
	} {
		if found := policy.Widenings(gitLayers(t, c.lower, c.upper), policy.Options{}, policy.Facts{Project: "/p", Home: "/h"}); len(found) > 0 != c.widens {
			t.Errorf("%+v: got %q", c, found)
		}
	}
}
