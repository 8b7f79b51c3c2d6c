package denial

import (
	"path"
	"slices"
	"strings"

	"github.com/paddock-sandbox/paddock/internal/abspath"
	"github.com/paddock-sandbox/paddock/policy"
)

// Harmless reports whether a refusal is one that programs bring on by themselves, expect, and carry on
// after. Those stay in the log and the report, and are neither a question nor a line of the digest.
func Harmless(plan *policy.Plan, op, target string) bool {
	switch op {
	case "socket":
		// libc and logging libraries try these, and have their own way on.
		return abspath.WithinAny([]string{"/run/nscd", "/var/run/nscd", "/run/systemd", "/run/dbus", "/dev/log", "/var/lib/sss"}, target)
	case string(policy.Net):
		// Every npm install asks for an audit, which a registry that is open only for downloads refuses.
		return strings.HasPrefix(target, "POST ") && strings.Contains(target, "/-/npm/v1/security/")
	case string(policy.Write), string(policy.Delete):
		parts := strings.Split(target, "/")
		// Python, fontconfig and the JVM cache beside what they load, if they can.
		caches := slices.Contains(parts, "__pycache__") || path.Base(target) == ".uuid" || abspath.Within("/var/cache", target) ||
			slices.ContainsFunc(parts, func(part string) bool { return strings.HasPrefix(part, "hsperfdata_") })
		tunes := abspath.WithinAny([]string{"/sys/kernel/debug", "/sys/kernel/tracing"}, target) ||
			abspath.Within("/proc", target) && slices.Contains([]string{"oom_score_adj", "oom_adj", "coredump_filter"}, path.Base(target))
		return plan.Agent.IsProbe(target) || (caches || tunes) && plan.Check(policy.Class(op), target).Liftable()
	}
	return false
}
