package draft

import (
	"path/filepath"
	"slices"

	"github.com/paddock-sandbox/paddock/internal/abspath"
	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/committed"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/gitrepo"
)

// findSecretsInGit completes a compiled plan with what git holds in spite of it.
func (d *Draft) findSecretsInGit() {
	plan := d.Plan
	if plan == nil {
		return
	}
	folders := []string{plan.Project}
	for _, grant := range plan.Enforcement().LandlockGrants() {
		if !slices.Contains(plan.System, grant.Path) && !slices.Contains(plan.Private, grant.Path) && !abspath.Within(plan.Project, grant.Path) {
			folders = append(folders, grant.Path)
		}
	}
	// A config that the person has opened to writing would lose what was hidden at the first change.
	plan.Redact(slices.DeleteFunc(append(gitrepo.Credentials(d.Repo, plan.Home, folders), d.serverCredentials()...), func(config string) bool {
		return !plan.Check(policy.Read, config).Permits() || plan.Check(policy.Write, config).Permits()
	}))
	// In a container, git would be the image's.
	if d.Repo == nil || d.Container != nil {
		return
	}
	var err error
	cache := filepath.Join(d.Site.Project.Dir, "committed.json")
	if plan.History.Denied, err = committed.Denied(plan, d.Repo.Checkouts, d.Site.Env, cache); err != nil {
		plan.History.Failure = err.Error()
	}
}

func (d *Draft) historyNotices() []string {
	if warning := d.Plan.HistoryWarning(); warning != "" {
		return []string{warning + ".\n  " + policy.HistoryRemedy}
	}
	return nil
}
