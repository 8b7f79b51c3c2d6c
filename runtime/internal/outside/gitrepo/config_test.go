package gitrepo

import (
	"slices"
	"strings"
	"testing"
)

var configCases = map[string][]string{
	"[core]\n\thooksPath = a\n":                           {"core.hookspath=a"},
	"\xef\xbb\xbf[CORE]\r\nHooksPath=a b \r\n":            {"core.hookspath=a b"},
	"[core] hooksPath = \" a;#\" b # comment":             {"core.hookspath= a;# b"},
	"[core]\nhooksPath = a\\\n b\\t\\\\\\\"\nbare\n":      {"core.hookspath=a b\t\\\"", "core.bare=true"},
	"[filter \"A.\\\"b\"]clean=x\n[Filter.Old]\nclean=y":  {`filter.A."b.clean=x`, "filter.old.clean=y"},
	"; c\n# c\n[includeIf \"gitdir:~/]\"]\n path = \"\"x": {"includeif.gitdir:~/].path=x"},
}

func TestConfigSyntax(t *testing.T) {
	for text, want := range configCases {
		settings, err := ParseConfig([]byte(text))
		var got []string
		for _, s := range settings {
			got = append(got, s.name()+"="+s.Value)
		}
		if err != nil || !slices.Equal(got, want) {
			t.Errorf("%q: got %q, %v; want %q", text, got, err, want)
		}
	}
}

func TestBadConfigKeepsWhatCameBefore(t *testing.T) {
	for _, bad := range []string{"[", "[a \"b]", "x = \"open", "x = \\q", "=", "x y"} {
		settings, err := ParseConfig([]byte("[a]\nb = c\n" + bad))
		if err == nil || !strings.Contains(err.Error(), "line 3") || len(settings) != 1 {
			t.Errorf("%q: got %v, %v", bad, settings, err)
		}
	}
}

func TestScriptsIn(t *testing.T) {
	for command, want := range map[string][]string{
		"./tools/clean.sh %f":                                {"./tools/clean.sh"},
		"python3 -u tools/merge.py %O %A":                    {"tools/merge.py"},
		"sh clean.sh":                                        {"clean.sh"},
		"env A=1 timeout 5 bin/x data/y":                     {"bin/x"},
		"f() { git fetch && 'my tools/x' \"$@\" | ./y; }; f": {"my tools/x", "./y"},
		`"$(git rev-parse --show-toplevel)"/bin/x`:           {"./bin/x"},
		`sh -c 'cd . ; . lib/env.sh'`:                        {"lib/env.sh"},
		`"$HOME/bin/x"`:                                      {"~/bin/x"},
		"awk -f tools/x.awk":                                 {"tools/x.awk"},
		"go test ./src/... && cat docs/README.md":            nil,
		"python -m nbstripout":                               nil,
		"git-lfs clean -- %f":                                nil,
	} {
		if got := scriptsIn(command); !slices.Equal(got, want) {
			t.Errorf("%s: got %q, want %q", command, got, want)
		}
	}
}

// FuzzConfig checks that whatever was read reads the same once written out plainly.
func FuzzConfig(f *testing.F) {
	for text := range configCases {
		f.Add([]byte(text))
	}
	quote := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)
	f.Fuzz(func(t *testing.T, data []byte) {
		settings, _ := ParseConfig(data)
		for _, s := range settings {
			again, err := ParseConfig([]byte("[s]\n" + s.Key + ` = "` + quote.Replace(s.Value) + `"`))
			if err != nil || len(again) != 1 || again[0].Key != s.Key || again[0].Value != s.Value {
				t.Fatalf("%+v came back as %+v, %v", s, again, err)
			}
		}
	})
}

func FuzzCommandsAndPointers(f *testing.F) {
	f.Add("sh -c 'a/b | \"$(c)\"/d'")
	f.Add("gitdir: ../x\r\n")
	f.Fuzz(func(t *testing.T, text string) {
		for _, script := range scriptsIn(text) {
			if script == "" || strings.Contains(script, computed) {
				t.Fatalf("%q is not a path", script)
			}
		}
		if target, ok := parsePointer([]byte(text), "gitdir: "); ok && (target == "" || strings.Contains(target, "\x00")) {
			t.Fatalf("%q is not a path", target)
		}
	})
}
