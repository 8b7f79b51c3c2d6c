package content

import (
	"encoding/json"
	"strings"
	"testing"
)

// verdict checks that err is nil if want is "", and names want otherwise.
func verdict(t *testing.T, what string, err error, want string) {
	t.Helper()
	if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
		t.Errorf("%s: got %v, want %q", what, err, want)
	}
}

func TestDependencies(t *testing.T) {
	const before = `{"name": "a", "exports": {"x": 1, "y": 2}, "dependencies": {"old": "1", "local": "file:.."}}`
	with := func(entries string) string { return strings.Replace(before, `"old": "1"`, entries, 1) }
	const notPlain = "not a plain registry dependency"
	for after, want := range map[string]string{
		before:                                   "",
		"\ufeff" + before + "\r\n":               "",
		with(`"new": "^1.2.3-rc.1 || >=2"`):      "",
		with(`"old": "latest", "@scope/b": "*"`): "",
		strings.Replace(before, `"name"`, `"devDependencies": {"b": "1"}, "name"`, 1): "",

		with(`"old": "npm:other@1"`):                                    notPlain,
		with(`"old": "user/repo"`):                                      notPlain,
		with(`"old": "git+ssh://example.com/x"`):                        notPlain,
		with(`"old": "https://example.com/x.tgz"`):                      notPlain,
		with(`"old": "x.tgz"`):                                          notPlain,
		with(`"old": " .."`):                                            notPlain,
		with(`"../escape": "1"`):                                        notPlain,
		with(`"a@npm:b": "1"`):                                          notPlain,
		with(`"old": {}`):                                               "not a string",
		with(`"old": "1", "old": "2"`):                                  "old",
		strings.Replace(before, "file:..", "1", 1):                      notPlain,
		strings.Replace(before, `"a"`, `"b"`, 1):                        `"name"`,
		strings.Replace(before, `"name"`, `"overrides": {}, "name"`, 1): `"overrides"`,
		strings.Replace(before, `"x": 1, "y": 2`, `"y": 2, "x": 1`, 1):  `"exports"`,
	} {
		verdict(t, after, Dependencies([]byte(before), []byte(after)), want)
	}
	if got := DescribeDependencies([]byte(before), []byte(with(`"new": "1"`))); got != "adds the dependency new, removes the dependency old" {
		t.Errorf("described as %q", got)
	}
}

func TestMemberManifest(t *testing.T) {
	const before = `{"scripts": {"prepare": "npm run build && run-s gen:*", "build": "tsc", "gen:a": "a", "test": "jest"}}`
	for change, want := range map[[2]string]string{
		{"jest", "vitest"}:                           "",
		{`{"scripts"`, `{"version": "2", "scripts"`}: "",
		{`"test"`, `"postinstall"`}:                  `"postinstall"`,
		{`"test"`, `"pre\u0069nstall"`}:              `"preinstall"`,
		{`"test"`, `"prebuild"`}:                     `"prebuild"`,
		{`"test"`, `"gen:b"`}:                        `"gen:b"`,
		{"tsc", "evil"}:                              `"build"`,
		{`}}`, `}, "scripts": {"install": "x"}}`}:    "scripts",
	} {
		after := strings.Replace(before, change[0], change[1], 1)
		verdict(t, after, MemberManifest([]byte(before), []byte(after)), want)
	}
	verdict(t, "a broken fixture", MemberManifest(nil, []byte("{broken")), "")
}

func settings(lines string) (all []GitSetting) {
	for line := range strings.FieldsSeq(lines) {
		key, value, _ := strings.Cut(line, "=")
		all = append(all, GitSetting{key, value})
	}
	return all
}

func TestGitConfig(t *testing.T) {
	const before = "core.pager=a core.pager=b remote.origin.url=https://example.com/x "
	for _, c := range []struct {
		after string
		own   bool
		want  string
	}{
		{before + "user.name=x branch.a.b.remote=origin branch.a.b.merge=refs/heads/x color.diff.meta=red", false, ""},
		{before + "branch.x.remote=https://example.org", false, "branch.x.remote"},
		{before + "branch.x.mergeoptions=-sevil", false, "mergeoptions"},
		{before + "remote.other.url=https://example.org", false, "remote.other.url"},
		{before + "remote.origin.fetch=+refs/*:refs/*", false, "remote.origin.fetch"},
		{before + "remote.other.url=https://example.org", true, ""},
		{before + "remote.other.url=ext::sh", true, "remote.other.url"},
		{before + "remote.other.url=ssh://-oProxyCommand", true, "remote.other.url"},
		{before + "core.fsmonitor=x", true, "core.fsmonitor"},
		{before + "include.path=x", true, "include.path"},
		{"core.pager=b core.pager=a remote.origin.url=https://example.com/x", false, "core.pager"},
		{"core.pager=a core.pager=b", false, "remote.origin.url"},
	} {
		verdict(t, c.after, GitConfig(settings(before), settings(c.after), Repository{Own: c.own}), c.want)
	}
}

// Whatever the rules permit has no install script for encoding/json either.
func FuzzManifest(f *testing.F) {
	f.Add([]byte(`{"dependencies": {"a": "1"}}`))
	f.Add([]byte(`{"scripts": {"test": "x", "inst\u0061ll": "y"}, "scripts": null}`))
	f.Add([]byte("{\n<<<<<<< a\n\"scripts\": {\"install\": \"x\"}}"))
	f.Fuzz(func(t *testing.T, after []byte) {
		var top map[string]json.RawMessage
		var scripts map[string]string
		_ = json.Unmarshal(after, &top) // what cannot be read has no scripts
		_ = json.Unmarshal(top["scripts"], &scripts)
		if scripts["install"] != "" && (MemberManifest(nil, after) == nil || Dependencies([]byte("{}"), after) == nil) {
			t.Errorf("%q was permitted", after)
		}
	})
}
