package policy

import (
	"strings"
	"testing"
)

func teamLayers(t *testing.T, texts ...string) []*Document {
	t.Helper()
	layers := []*Document{Default()}
	for _, text := range texts {
		doc, err := Parse("p.toml", []byte(text))
		if err != nil {
			t.Fatal(err)
		}
		layers = append(layers, doc)
	}
	return layers
}

func TestDelegationNeedsTrustOnlyWhereItGains(t *testing.T) {
	const dev = "[roles.dev]\n"
	for name, c := range map[string]struct{ user, project, want string }{
		"to an equal":       {"", dev + "[roles.lead]\ndelegate = 'dev'", ""},
		"to a narrower":     {"", dev + "write.allow = 'src'\n[roles.lead]\ndelegate = 'dev'", ""},
		"from read-only":    {"", dev + "[roles.lead]\ndelegate = 'dev'\nwrite.allow = []", "lead gains what dev"},
		"past a deny":       {"", dev + "[roles.lead]\ndelegate = 'dev'\nread.deny = 'secrets'", "lead gains what dev"},
		"to a host":         {dev + "network.allow = 'example.com'", "[roles.lead]\ndelegate = 'dev'", "lead gains what dev"},
		"to the writer":     {"orchestrator = 'dev'\n" + dev, "[roles.lead]\ndelegate = 'dev'", "lead gains what dev"},
		"by way of another": {dev + "[roles.qa]\nwrite.allow = []\ndelegate = 'dev'", "[roles.lead]\nwrite.allow = []\ndelegate = 'qa'", "lead gains what dev"},
		"the person's own":  {dev + "[roles.lead]\ndelegate = 'dev'\nwrite.allow = []", "[roles.lead]\ndelegate = 'dev'", ""},
		"a brief inside":    {"", dev + "instructions = 'team/dev.md'", ""},
		"a brief outside":   {"", dev + "instructions = '~/.ssh/id_ed25519'", `roles.dev.instructions "~/.ssh/id_ed25519"`},
	} {
		found := strings.Join(Widenings(teamLayers(t, c.user, c.project), Options{}, Facts{Project: "/h/p", Home: "/h"}), "\n")
		if (found == "") != (c.want == "") || !strings.Contains(found, c.want) {
			t.Errorf("%s: got %q, want %q", name, found, c.want)
		}
	}
}

func TestOnlyTheOrchestratorWritesABrief(t *testing.T) {
	layers := teamLayers(t, "orchestrator = 'lead'\n[roles.lead]\n[roles.dev]\ninstructions = 'team/[dev].md'")
	for role, protected := range map[string]bool{"": true, "dev": true, "lead": false} {
		p, err := Resolve(layers, Options{Role: role})
		if err != nil {
			t.Fatal(err)
		}
		plan := compile(p, Facts{Project: "/h/p", Home: "/h"})
		if d := plan.Check(Write, plan.Team["dev"].Instructions); d.Protected != protected || !plan.Check(Write, "/h/p/team/d.md").Permits() {
			t.Errorf("role %q: %+v", role, d)
		}
	}
}

func TestMistakesInATeamAreNamed(t *testing.T) {
	if _, err := Parse("p.toml", []byte("delegate = 'dev'")); err == nil || !strings.Contains(err.Error(), "below [roles.NAME]") {
		t.Errorf("at the top: %v", err)
	}
	_, err := Resolve(teamLayers(t, "[roles.dev]\n[roles.lead]\ndelegate = 'qa'"), Options{})
	if err == nil || !strings.Contains(err.Error(), `p.toml:3: "lead" cannot delegate to "qa"`) {
		t.Errorf("an unknown role: %v", err)
	}
}
