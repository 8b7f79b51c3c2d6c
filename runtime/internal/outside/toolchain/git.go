package toolchain

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/paddock-sandbox/paddock/internal/abspath"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/gitrepo"
)

const (
	maxGitIncludes = 32
	gitCopiesDir   = ".paddock/git"
)

// harmlessGitSections is an allow-list, because tools keep tokens in sections of their own.
const harmlessGitSections = " add advice alias am apply attr author blame branch checkout clean clone color column commit commitgraph committer core delta diff" +
	" difftool feature fetch filter format fsck gc gpg grep help hook i18n index init interactive lfs log mailinfo mailmap merge mergetool notes pack pager" +
	" pretty protocol pull push rebase reftable remote replay rerere revert safe sequence sparse stash status submodule tag trailer transfer url user" +
	" versionsort worktree "

// droppedGitKeys need a key, a daemon or a folder that is not there inside, or a change to the repository's config.
const droppedGitKeys = " commit.gpgsign tag.gpgsign tag.forcesignannotated push.gpgsign log.showsignature merge.verifysignatures" +
	" core.askpass core.sshcommand core.gitproxy core.fsmonitor init.templatedir worktree.userelativepaths "

// foregroundUpkeep is needed because a git in the background is killed with the sandbox, and its lock stops all later upkeep.
const foregroundUpkeep = "[gc]\n\tautoDetach = false\n[maintenance]\n\tautoDetach = false\n"

// gitFileKeys name a file whose content git needs.
const gitFileKeys = " core.excludesfile core.attributesfile commit.template blame.ignorerevsfile diff.orderfile mailmap.file gpg.allowedsignersfile fsck.skiplist format.signaturefile "

// gitCopier rewrites the user's git settings for the sandbox.
type gitCopier struct {
	*finder
	includes, copies int
	open             []string // the files being rewritten, outermost first
}

// findGit gives git the user's identity and habits, without credentials.
func (f *finder) findGit() {
	f.pass("GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL", "GIT_COMMITTER_NAME", "GIT_COMMITTER_EMAIL", "EMAIL")
	files := []string{f.locate(place{name: ".config/git/config"}, nil), filepath.Join(f.home, ".gitconfig")}
	if global := f.env.Get("GIT_CONFIG_GLOBAL"); global != "" {
		files = []string{global}
	}
	if f.hide("/etc/gitconfig") {
		f.setenv("GIT_CONFIG_NOSYSTEM", "1")
		files = slices.Insert(files, 0, "/etc/gitconfig")
	}
	g := gitCopier{finder: f}
	var config strings.Builder
	for _, file := range files {
		config.WriteString(g.rewrite(file))
	}
	f.seedFile(".gitconfig", config.String()+foregroundUpkeep)
	for _, name := range []string{".config/git/ignore", ".config/git/attributes"} {
		f.seedFile(name, f.settings(f.locate(place{name: name}, nil)))
	}
	if f.signsOutsideCopy(config.String()) {
		// Only the environment outranks a repository's own settings.
		f.setenv("GIT_CONFIG_PARAMETERS", "'commit.gpgsign=false' 'tag.gpgsign=false' 'tag.forcesignannotated=false'")
	}
}

// signsOutsideCopy reports whether a file that git reads unchanged may ask for signatures.
func (f *finder) signsOutsideCopy(config string) bool {
	gitDir := filepath.Join(f.project, ".git")
	if pointer, ok := strings.CutPrefix(readRegular(os.OpenFile, gitDir, 4096), "gitdir:"); ok {
		gitDir = joinIfRelative(f.project, strings.TrimSpace(pointer))
	}
	common := joinIfRelative(gitDir, strings.TrimSpace(readRegular(os.OpenFile, filepath.Join(gitDir, "commondir"), 4096)))
	for _, file := range []string{filepath.Join(common, "config"), filepath.Join(gitDir, "config.worktree"), "/etc/gitconfig"} {
		text := strings.ToLower(readRegular(os.OpenFile, file, maxSettings))
		if strings.Contains(text, "gpgsign") || strings.Contains(text, "forcesign") || strings.Contains(text, "[include") {
			return true
		}
	}
	return strings.Contains(config, "[include]")
}

func joinIfRelative(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(dir, path)
}

// rewrite returns the harmless settings of a file, with its includes in place.
func (g *gitCopier) rewrite(file string) string {
	if g.includes++; g.includes > maxGitIncludes || slices.Contains(g.open, file) {
		return ""
	}
	g.open = append(g.open, file)
	defer func() { g.open = g.open[:len(g.open)-1] }()
	if real, _, _ := g.trace(file); abspath.Within(g.project, real) {
		// The project is the user's dotfiles. Git reads them inside, where they grant nothing.
		return formatGit(gitrepo.Setting{Section: "include", Key: "path", Value: real})
	}
	var out strings.Builder
	settings, _ := gitrepo.ParseConfig([]byte(g.settings(file))) // the host's git reports a syntax error itself
	for _, s := range settings {
		name := " " + s.Section + "." + s.Key + " "
		keep := true
		switch {
		case name == " include.path ":
			out.WriteString(g.rewrite(joinIfRelative(filepath.Dir(file), g.expand(s.Value))))
			continue
		case name == " includeif.path ":
			s.Subsection = g.condition(s.Subsection, filepath.Dir(file))
			s.Value, keep = g.copy(g.rewrite(joinIfRelative(filepath.Dir(file), g.expand(s.Value))))
		case !strings.Contains(harmlessGitSections, " "+s.Section+" "), strings.Contains(droppedGitKeys, name):
			keep = false
		case strings.Contains(gitFileKeys, name) && filepath.IsAbs(g.expand(s.Value)):
			s.Value, keep = g.copyFile(g.expand(s.Value))
		case name == " core.hookspath " && filepath.IsAbs(g.expand(s.Value)):
			s.Value, keep = g.hooks(g.expand(s.Value))
		case name == " hook.command ":
			s.Value = g.hookCommand(s.Value)
		case name == " safe.directory ":
			s.Value = g.expand(s.Value)
		}
		if name == " hook.command " && hasCredential(s.Value) {
			s.Value = "true" // git refuses a hook that has events and no command
		}
		if keep && !hasCredential(s.Subsection) && !hasCredential(s.Key+"="+s.Value) {
			out.WriteString(formatGit(s))
		}
	}
	return out.String()
}

// expand also takes off the mark of an optional path: a file that is missing is left out in any case.
func (g *gitCopier) expand(path string) string {
	path = strings.TrimPrefix(path, ":(optional)")
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		return g.home + "/" + rest
	}
	return path
}

// condition keeps an includeIf true of the same repositories once the file and HOME have moved.
func (g *gitCopier) condition(condition, dir string) string {
	kind, pattern, _ := strings.Cut(condition, ":")
	if kind != "gitdir" && kind != "gitdir/i" {
		return condition
	}
	literal := strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`)
	if rest, ok := strings.CutPrefix(pattern, "~/"); ok {
		pattern = literal.Replace(g.home) + "/" + rest
	} else if rest, ok := strings.CutPrefix(pattern, "./"); ok {
		pattern = literal.Replace(dir) + "/" + rest
	}
	return kind + ":" + pattern
}

func (g *gitCopier) copyFile(path string) (string, bool) {
	real, _, ok := g.trace(path)
	if !ok || g.holdsCredentials(real) {
		return real, abspath.Within(g.project, real)
	}
	return g.copy(g.settings(real))
}

// copy puts content into the private HOME and returns its path as git spells it.
func (g *gitCopier) copy(content string) (string, bool) {
	if content == "" {
		return "", false
	}
	g.copies++
	name := filepath.Join(gitCopiesDir, strconv.Itoa(g.copies))
	g.seedFile(name, content)
	return filepath.Join(cmp.Or(g.layout.Home.Inside, "~"), name), true
}

// hooks keeps the user's global hooks running: they are often a check on what may be committed.
func (g *gitCopier) hooks(dir string) (string, bool) {
	real, _, ok := g.trace(dir)
	if !ok {
		return real, abspath.Within(g.project, real)
	}
	if !g.grant(real) {
		return "", false
	}
	for _, entry := range list(real, 64) {
		if hook, ok := g.resolve(filepath.Join(real, entry.Name())); ok && !g.visible(hook) {
			g.grantProgram(hook)
		}
	}
	return real, true
}

// hookCommand shows the program of a hook that the settings define, if they name it by its path.
func (g *gitCopier) hookCommand(command string) string {
	program, arguments, _ := strings.Cut(command, " ")
	real, ok := g.resolve(g.expand(strings.Replace(program, "$HOME/", "~/", 1)))
	if !ok || g.visible(real) && real == program || !g.visible(real) && !g.grantProgram(real) {
		return command
	}
	return "'" + strings.ReplaceAll(real, "'", `'\''`) + "' " + arguments
}

// formatGit writes a setting, with its section, as git reads it back.
func formatGit(s gitrepo.Setting) string {
	quote := func(text string) string {
		return `"` + strings.ReplaceAll(strings.ReplaceAll(text, `\`, `\\`), `"`, `\"`) + `"`
	}
	header := s.Section
	if s.Subsection != "" {
		header += " " + quote(s.Subsection)
	}
	return "[" + header + "]\n\t" + s.Key + " = " + strings.ReplaceAll(quote(s.Value), "\n", `\n`) + "\n"
}
