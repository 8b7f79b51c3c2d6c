//go:build integration

package launch

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/paddock-sandbox/paddock/integration/internal/rig"
	"github.com/paddock-sandbox/paddock/policy"
)

// Whatever layers a host has, and wherever the project lies, a launch is refused or the
// kernel opens exactly the files that the plan does.
func TestTheKernelAgreesWithThePlan(t *testing.T) {
	policies := map[string]string{
		"closed reads":       `read.allow = ["src"]`,
		"closed with a deny": `read.allow = ["src"]` + "\n" + `read.deny = ["**/key"]`,
		"closed writes":      `write.allow = ["src/a.go", "docs"]`,
		"read wildcards":     `read.allow = ["src/*.go", "~/data/*.log"]`,
		"write wildcards":    `write.allow = ["~/*.log", "~/data/*.log", "src/*.go"]`,
		"closed wildcard":    `read.allow = ["docs"]` + "\n" + `write.allow = ["src/*.go"]`,
		"read exceptions":    `read.allow = ["~/data", "!~/data/key", ".", "!docs"]`,
		"write exceptions":   `write.allow = ["~/data", "!~/data/key"]`,
		"files and nesting":  `read.allow = ["~/data", "~/absent"]` + "\n" + `write.allow = ["~/data/sub", "~/top.log"]`,
		"links":              `read.allow = ["~/linked"]` + "\n" + `read.deny = ["~/linked/key", "alias/key"]`,
		"home":               `write.allow = ["~", "src"]` + "\n" + `read.deny = ["~/.ssh"]`,
	}
	hosts := map[string][]rig.Option{
		"whole":         nil,
		"root":          {rig.AsRoot},
		"no namespaces": {rig.Without(rig.Namespaces)},
		"no Landlock":   {rig.Without(rig.Landlock)},
		"no broker":     {rig.Without(rig.Listener)},
		"under tmp":     {rig.UnderTmp},
	}
	files := []string{"top", "src/a.go", "src/key", "docs/page", "~/top.log", "~/.ssh/id", "~/data/a.log", "~/data/key", "~/data/sub/deep"}
	for host, options := range hosts {
		t.Run(host, func(t *testing.T) {
			w := rig.New(t, options...)
			var script strings.Builder
			for _, file := range files {
				w.Write(file, "content\n")
				// A file of that name in the private HOME is empty.
				fmt.Fprintf(&script, "read line < %[1]s && echo read %[1]s; true >> %[1]s && test -s %[1]s && echo write %[1]s; ", w.Path(file))
			}
			w.Symlink("data", "~/linked")
			w.Symlink("src", "alias")
			for name, text := range policies {
				w.Policy(text)
				plan := decode[*policy.Plan](t, w.Paddock("plan", "--json").Stdout)
				result := w.Sh(script.String() + "echo ran")
				if plan.Refusal() != nil {
					result.Exits(125).Hides("ran\n")
					continue
				}
				done := strings.Split(result.Prints("ran").Stdout, "\n")
				for _, file := range files {
					path := w.Path(file)
					read := plan.Check(policy.Read, path)
					// Under /tmp the plan speaks of the private folder, where the host's file is not.
					readable := read.Permits() && !strings.HasPrefix(read.Rule, "private")
					for act, want := range map[string]bool{"read": readable, "write": readable && plan.Check(policy.Write, path).Permits()} {
						if got := slices.Contains(done, act+" "+path); got != want {
							t.Errorf("%s: %s %s worked: %t, but the plan says %t", name, act, file, got, want)
						}
					}
				}
			}
		})
	}
}

func TestAGrantThatGivesLessThanItSeemsIsNamed(t *testing.T) {
	rig.Modes(t, func(_ *testing.T, w *rig.World) {
		w.Mkdir("src")
		w.Policy(`write.allow = ["dist"]`)
		w.Sh("mkdir dist && echo built > dist/a && cat dist/a && rm -r dist").OK().Prints("built").Hides("does not exist")
		w.Policy("read.allow = ['src']\nwrite.allow = ['dist', '~/cache/tool']")
		w.Sh("true").OK().Says(w.Path("dist")+" is granted but does not exist", w.Path("~/cache/tool")+" is granted but does not exist")

		w.Write("~/notes", "old\n")
		w.Policy(`write.allow = ["~/notes"]`)
		w.Sh("echo more >> ~/notes").OK().Hides("replaced the link")
		if replaced := w.Sh("sed -i s/old/new/ ~/notes"); !w.Namespaces() {
			replaced.OK().Says("replaced the link ~/notes")
		} else {
			replaced.Exits(4).Says("busy")
			w.Policy(`write.allow = ["/tmp/*.log"]`)
			w.Sh("true").OK().Says("/tmp is private inside")
			w.Policy(`read.allow = []`)
			w.Sh("true").Exits(125).Says("it is hidden inside")
		}
		w.Paddock("why", "write", "/dev/null").OK()
	})
}
