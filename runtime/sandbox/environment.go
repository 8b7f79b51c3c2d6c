package sandbox

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/paddock-sandbox/paddock/internal/environ"
	"github.com/paddock-sandbox/paddock/policy"
)

// insideVariable names the per-run folder inside a sandbox.
const insideVariable = "PADDOCK_SANDBOX"

// harmless reports whether a variable only describes the user, the locale or the terminal.
func harmless(name string) bool {
	switch name {
	case "USER", "LOGNAME", "SHELL", "TZ", "LANG", "LANGUAGE", "CI", "EDITOR", "VISUAL", "PAGER",
		"TERM", "COLORTERM", "COLORFGBG", "TERM_PROGRAM", "TERM_PROGRAM_VERSION", "COLUMNS", "LINES",
		"TERMINFO", "TERMINFO_DIRS", "TZDIR", "LOCALE_ARCHIVE",
		"NO_COLOR", "FORCE_COLOR", "CLICOLOR", "CLICOLOR_FORCE",
		// Not LC_*: people use that prefix to carry anything through ssh.
		"LC_ALL", "LC_COLLATE", "LC_CTYPE", "LC_MESSAGES", "LC_MONETARY", "LC_NUMERIC", "LC_TIME",
		"LC_ADDRESS", "LC_IDENTIFICATION", "LC_MEASUREMENT", "LC_NAME", "LC_PAPER", "LC_TELEPHONE":
		return true
	}
	return false
}

// locatesRepository reports whether a variable would turn git inside on another
// repository than its folder's. git sets these for hooks.
func locatesRepository(name string) bool {
	switch name {
	case "GIT_DIR", "GIT_WORK_TREE", "GIT_COMMON_DIR", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_ALTERNATE_OBJECT_DIRECTORIES",
		"GIT_NAMESPACE", "GIT_PREFIX", "GIT_IMPLICIT_WORK_TREE", "GIT_GRAFT_FILE", "GIT_SHALLOW_FILE", "GIT_QUARANTINE_PATH",
		"GIT_REFERENCE_BACKEND":
		return true
	}
	return false
}

// environment is the command's, before the proxy and the agent add theirs.
func (d *draft) environment() environ.Env {
	if d.contained != nil {
		return d.containerEnvironment(d.contained.Env, d.dir)
	}
	rules := d.plan.Env
	env := d.env.Keep(harmless).With(d.tools.Env...).With(d.needs.Env...)
	env = env.With(d.env.Keep(func(name string) bool { return rules.Passes(name) && !locatesRepository(name) })...)
	// The host's values of these name places that are hidden, so env.pass does not bring them in.
	env = env.With("HOME="+d.layout.Home.Inside, "TMPDIR="+d.layout.Temp.Inside, "PWD="+d.workDir(),
		"PATH="+strings.Join(d.tools.Path, ":"))
	if !d.plan.Host.Namespaces {
		// tmux ignores TMPDIR, and the host's /tmp is closed.
		env = env.Set("TMUX_TMPDIR", d.layout.Temp.Inside)
	}
	lockable := func(gitDir string) bool { return d.plan.Check(policy.Write, gitDir+"/index.lock").Permits() }
	if !lockable(d.project.Root+"/.git") && !slices.ContainsFunc(d.plan.GitDirs, lockable) {
		// Or every `git status` would try to refresh the index, and be listed as a denial.
		env = env.Set("GIT_OPTIONAL_LOCKS", "0")
	}
	for _, name := range slices.Sorted(maps.Keys(rules.Set)) {
		env = env.Set(name, rules.Set[name])
	}
	// An empty entry would mean the working folder.
	path := strings.TrimSuffix(filepath.Dir(d.paddockInside())+":"+env.Get("PATH"), ":")
	return env.With("PATH="+path, insideVariable+"="+d.layout.Run.Inside)
}
