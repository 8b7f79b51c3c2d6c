package gitread

import (
	"github.com/paddock-sandbox/paddock/internal/abspath"
	"github.com/paddock-sandbox/paddock/policy"
)

// Protected reports whether the content of a path is judged before it lands.
func Protected(plan *policy.Plan, path string) bool {
	return plan.Check(policy.Write, path).Protected || plan.IsMemberManifest(path)
}

// Writable reports whether a host's path lies where a plan's sandbox could write, protected or not.
func Writable(plan *policy.Plan, path string) bool {
	if abspath.Within(plan.Project, path) || abspath.WithinAny(plan.GitDirs, path) {
		return true
	}
	if plan.Host.Namespaces && Private(plan, path) {
		// The host has another folder under this name.
		return false
	}
	return plan.Check(policy.Write, path).Permits()
}

// Private reports whether a path, as the sandbox saw it, is in one of paddock's own folders.
func Private(plan *policy.Plan, path string) bool {
	if abspath.Within(plan.Project, path) || !abspath.WithinAny(plan.Private, path) {
		return false
	}
	return plan.Check(policy.Write, path).File == ""
}
