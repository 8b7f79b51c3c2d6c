package policy_test

import (
	"strings"
	"testing"

	"github.com/paddock-sandbox/paddock/policy"
)

func caseless(t *testing.T, text string) *policy.Plan {
	t.Helper()
	f := facts()
	f.IgnoresCase = true
	return roundTrip(t, compileWith(t, f, policy.Options{}, text))
}

func TestDeniesCoverEverySpellingWhereCaseIsIgnored(t *testing.T) {
	const rules = `write.deny = ["*.lock", "gen", "caf?", "straße", "Ünï"]
delete.deny = ["src/*.keep"]
write.allow = [".", "/srv/out"]`
	ignoring, exact := caseless(t, rules), compile(t, rules)
	for _, act := range []string{
		"write A.LOCK", "write GEN/x", "mkdir Gen", "write CAFÉ", "write CAFE\u0301", "write STRASSE", "write u\u0308ni\u0308", "delete SRC/K.KEEP",
		"write Jenkins\ufb01le", "write .en\u200dvrc", "write .mcp.json.", "write PACKAG~1.JSO", "write GIT~1/hooks/x", "mkdir GITHUB~1",
		"write PA3F2C~1.JSO", "mkdir sub/.g\u200cit", "write /srv/out/A~1", "delete .g\u200dit",
	} {
		words := strings.Fields(act)
		check := func(plan *policy.Plan) bool {
			if words[0] == "mkdir" {
				return plan.CheckMkdir(abs(words[1])).Permits()
			}
			return plan.Check(policy.Class(words[0]), abs(words[1])).Permits()
		}
		if check(ignoring) || !check(exact) {
			t.Errorf("%+q: permitted is %v where case is ignored, and %v elsewhere", act, check(ignoring), check(exact))
		}
	}
	expect(t, ignoring, "write README.md allow, write notes.txt~ allow, write a.c.~1~ allow, write file~HEAD allow, write long-name~1.txt allow,"+
		"write \U0001F468\u200d\U0001F4BB.md allow, write /tmp/A~1 allow, read PACKAG~1.JSO allow, write /srv/OUT/x deny, write SRC/K.KEEP allow")
	if !ignoring.Anchors(abs(".git\u200dhub")) || !ignoring.DeniedBelow(policy.Write, "/srv/out") || exact.Anchors(abs(".git\u200dhub")) {
		t.Error("links and folder moves are judged by one spelling")
	}
}

func TestAnAllowDoesNotOpenAnAlias(t *testing.T) {
	expect(t, caseless(t, `write.allow = ["PACKAG~1.JSO", "GIT~1/hooks/*", "src"]`), "write PACKAG~1.JSO deny, mkdir GIT~1 deny, write src/a allow")
}

func TestReadDenyIsRefusedWhereCaseIsIgnored(t *testing.T) {
	const rule = `read.deny = ["**/.env"]`
	if err := caseless(t, rule).Refusal(); err == nil || !strings.Contains(err.Error(), "ignores case") {
		t.Errorf("the refusal is %v", err)
	}
	for _, plan := range []*policy.Plan{compile(t, rule), caseless(t, `read.deny = ["~/hidden-anyway"]`)} {
		if err := plan.Refusal(); err != nil {
			t.Error(err)
		}
	}
}
