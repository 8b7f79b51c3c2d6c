package explain

import (
	"os"

	"github.com/paddock-sandbox/paddock/internal/abspath"
	"github.com/paddock-sandbox/paddock/policy"
)

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// withReadRules corrects a decision on a path's name by what lies there, and in git's history.
func withReadRules(plan *policy.Plan, class policy.Class, path string, d policy.Decision) policy.Decision {
	read, judged := plan.Check(policy.Read, path), plan.Enforcement().Reads
	if judged {
		read = plan.CheckRead(path, exists)
	}
	switch {
	case class == policy.Read && plan.History.Holds(path) && !read.Permits():
		read.Rule += ", but git's history holds it, and that can be read"
		read.Remedy = policy.HistoryRemedy
		return read
	case class == policy.Read && plan.Redacts(path) && judged:
		read.Rule += ", without the credentials in it"
		return read
	case class == policy.Read:
		return read
	case class == policy.Delete && judged && abspath.Within(plan.Project, path):
	case d.Permits() && !read.Permits() && read.File != "" && exists(path):
		read.Rule += ", which masks it"
		return read
	}
	return d
}
