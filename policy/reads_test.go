package policy_test

import (
	"strings"
	"testing"
)

func TestCheckReadKnowsEditorsCopiesAndVirtualenvs(t *testing.T) {
	plan := compile(t, `read.deny = ["**/.env", "**/*.key", "key", "venv/.env/bin/activate"]`)
	exists := func(path string) bool { return path == abs("venv/.env/pyvenv.cfg") }
	for want, paths := range map[bool]string{
		false: `.env .env~ .env.swp a/#.env# .env.tmp .env.tmp.123.456 .a.key.swp .key.swp .env___jb_tmp___ .env/bin/x
			venv/.env/production venv/.env/lib/.env venv/.env/lib/a.key venv/.env/bin/activate`,
		true: `.env.example .envrc .env.tmpl a~ .a.swp ~ # .tmp venv/.env venv/.env/bin/python venv/.env/lib/a/b.py`,
	} {
		for path := range strings.FieldsSeq(paths) {
			if d := plan.CheckRead(project+"/"+path, exists); d.Permits() != want {
				t.Errorf("%s: %+v", path, d)
			}
		}
	}
}

func TestReadsAreJudgedOnlyWhereARuleNeedsIt(t *testing.T) {
	for text, want := range map[string][2]bool{ // with namespaces, and without
		"": {}, `read.deny = ["~/.ssh"]`: {}, `read.allow = ["src"]`: {},
		`read.deny = ["**/.env"]`: {true, true}, `read.allow = ["~/d", "!~/d/key"]`: {true, true},
	} {
		for i, namespaces := range []bool{true, false} {
			plan := planOn(t, host(namespaces, 6, true), text)
			if got := plan.Enforcement().Reads; got != want[i] || plan.Refusal() != nil {
				t.Errorf("%s, namespaces %v: judged is %v; %v", text, namespaces, got, plan.Refusal())
			}
		}
	}
}
