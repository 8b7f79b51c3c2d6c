package draft

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/paddock-sandbox/paddock/internal/environ"
	"github.com/paddock-sandbox/paddock/policy"
)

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

// Environment is the command's, before the proxy and the agent add theirs.
func (d *Draft) Environment() environ.Env {
	if d.Container != nil {
		return d.ContainerEnvironment(d.Container.Request.Env, d.Site.Dir)
	}
	rules := d.Plan.Env
	env := d.Site.Env.Keep(harmless).With(d.Tools.Env...).With(d.Needs.Env...)
	env = env.With(d.Site.Env.Keep(func(name string) bool { return rules.Passes(name) && !locatesRepository(name) })...)
	// The host's values of these name places that are hidden, so env.pass does not bring them in.
	env = env.With("HOME="+d.HomeVariable(), "TMPDIR="+d.Layout.Temp.Inside, "PWD="+d.Site.WorkDir(),
		"PATH="+strings.Join(d.Tools.Path, ":"))
	if e := d.Plan.Enforcement(); !e.Mounts && !e.Lookups {
		// Nothing can redirect /tmp and /etc/passwd here. tmux ignores TMPDIR, and Java ignores HOME.
		env = env.With("TMUX_TMPDIR="+d.Layout.Temp.Inside,
			`JAVA_TOOL_OPTIONS="-Duser.home=`+d.HomeVariable()+`" "-Djava.io.tmpdir=`+d.Layout.Temp.Inside+`"`)
	}
	lockable := func(gitDir string) bool { return d.Plan.Check(policy.Write, gitDir+"/index.lock").Permits() }
	if !lockable(d.Site.Project.Root+"/.git") && !slices.ContainsFunc(d.Plan.GitDirs, lockable) {
		// Otherwise every `git status` would try to refresh the index, and be listed as a denial.
		env = env.Set("GIT_OPTIONAL_LOCKS", "0")
		// git-lfs stores a copy of each file that `git status` has it look at.
		env = env.With("GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=lfs.storage", "GIT_CONFIG_VALUE_0="+d.Layout.Temp.Inside+"/lfs")
	}
	for _, name := range slices.Sorted(maps.Keys(rules.Set)) {
		env = env.Set(name, rules.Set[name])
	}
	// An empty entry would mean the working folder.
	path := strings.TrimSuffix(filepath.Dir(d.PaddockInside())+":"+env.Get("PATH"), ":")
	return env.With("PATH="+path, InsideVariable+"="+d.Layout.Run.Inside)
}
