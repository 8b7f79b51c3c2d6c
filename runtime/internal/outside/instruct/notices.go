package instruct

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/paddock-sandbox/paddock/internal/printable"
	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/draft"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/view"
	"github.com/paddock-sandbox/paddock/runtime/internal/wire"
)

// grantNotices names the grants that give less than they seem to.
func grantNotices(d *draft.Draft, setup *wire.Setup) (notices []string) {
	plan, e := d.Plan, d.Plan.Enforcement()
	say := func(format, path string) {
		if notice := fmt.Sprintf(format, printable.Text(path)); !slices.Contains(notices, notice) {
			notices = append(notices, notice)
		}
	}
	const closed = "%s is granted but does not exist, so it stays closed; create it before the run"
	for _, socket := range setup.UnixPaths[1:] {
		if e.Mounts && absent(socket) && !view.Shows(setup.Mounts, policy.Grant{Path: socket, Write: true}) {
			say(closed, socket)
		}
	}
	for _, rule := range plan.Rules {
		if rule.Class != policy.Write && rule.Class != policy.Delete || rule.Action == policy.Deny || rule.Bounded || d.Container != nil {
			continue
		}
		plan.Locate(rule, func(base, wildcard string) {
			if real, linked := plan.Links[base]; linked {
				base = real
			}
			parent := filepath.Dir(base)
			switch {
			case wildcard != "" && slices.Contains(plan.Private, base):
				say("%s is private inside, so what is written there is lost; grant a folder below it in place of a wildcard", base)
			case !absent(base) || !plan.CheckMkdir(base).Permits():
			case e.Mounts && !view.Shows(setup.Mounts, policy.Grant{Path: base, Write: true}),
				!e.Broker && !plan.Check(policy.Write, parent).Permits():
				say(closed, base)
			case e.Landlock > 0 && !plan.Check(policy.Read, parent).Permits():
				say("%s is granted but does not exist, so what is written there cannot be read back; create it before the run", base)
			}
		})
	}
	return notices
}

func absent(path string) bool {
	_, err := os.Lstat(path)
	return err != nil
}
