package content

import (
	"fmt"
	"slices"
	"strings"
)

// GitSetting is a line of `git config --list`: its section and last part are in lower case.
type GitSetting struct{ Key, Value string }

// Repository says what is known of the repository that a config file belongs to.
type Repository struct {
	// Own says that the sandbox made it, so there is nothing of the person's to redirect.
	Own bool
	// Fixed are further settings that the person has chosen elsewhere, such as a URL in .gitmodules.
	Fixed []GitSetting
}

// The keys that run nothing and redirect nothing. A * stands for a subsection, or for any key of a section.
const (
	harmlessKeys = ` user.name user.email user.useconfigonly author.name author.email committer.name committer.email
		branch.*.merge branch.*.rebase branch.*.description branch.*.vscode-merge-base branch.*.gh-merge-base
		branch.autosetupmerge branch.autosetuprebase branch.sort tag.sort init.defaultbranch
		pull.rebase pull.ff push.autosetupremote fetch.prune merge.ff merge.conflictstyle merge.stat
		rebase.autosquash rebase.autostash rebase.updaterefs rerere.enabled rerere.autoupdate
		core.autocrlf core.eol core.safecrlf core.quotepath core.whitespace core.abbrev core.commentchar core.longpaths
		core.logallrefupdates core.precomposeunicode core.preloadindex core.untrackedcache core.compression
		core.sparsecheckout core.sparsecheckoutcone index.sparse index.version
		core.repositoryformatversion extensions.worktreeconfig extensions.relativeworktrees lfs.repositoryformatversion
		diff.algorithm diff.renames diff.renamelimit diff.context diff.colormoved diff.mnemonicprefix diff.noprefix
		commit.verbose commit.cleanup log.date log.decorate log.follow status.short status.branch grep.linenumber
		gc.auto gc.autodetach maintenance.auto submodule.*.active advice.* color.* color.*.* column.* `
	// ownKeys are those with which a repository is made and cloned.
	ownKeys = ` core.bare core.filemode core.ignorecase core.symlinks core.sharedrepository
		extensions.objectformat extensions.partialclone receive.denynonfastforwards receive.denycurrentbranch submodule.active
		remote.*.fetch remote.*.push remote.*.mirror remote.*.tagopt remote.*.promisor remote.*.partialclonefilter `
)

// GitConfig judges a git config file by key. The settings that are not known to be harmless must
// stay as they are, and in their order, since the last one of a key stands.
func GitConfig(before, after []GitSetting, repo Repository) error {
	remotes := map[string]bool{".": true}
	for _, s := range slices.Concat(before, after) {
		if shape, name := s.shape(); shape == "remote.*.url" {
			remotes[name] = true
		}
	}
	harmless := func(s GitSetting) bool { return s.harmless(repo, remotes) }
	then, now := slices.DeleteFunc(slices.Clone(before), harmless), slices.DeleteFunc(slices.Clone(after), harmless)
	for len(then) > 0 && len(now) > 0 && then[0] == now[0] {
		then, now = then[1:], now[1:]
	}
	switch {
	case len(then) > len(now):
		return fmt.Errorf("it removes %q, which can run a command or redirect git", then[0].Key)
	case len(now) > 0:
		return fmt.Errorf("it sets %q, which can run a command or redirect git", now[0].Key)
	}
	return nil
}

// shape is the key with * in place of its subsection, if it has one.
func (s GitSetting) shape() (shape, subsection string) {
	first, last := strings.IndexByte(s.Key, '.'), strings.LastIndexByte(s.Key, '.')
	if first == last {
		return s.Key, ""
	}
	return s.Key[:first] + ".*" + s.Key[last:], s.Key[first+1 : last]
}

func (s GitSetting) harmless(repo Repository, remotes map[string]bool) bool {
	shape, _ := s.shape()
	switch shape {
	case "branch.*.remote", "branch.*.pushremote", "remote.pushdefault":
		// Any other value is taken as a URL.
		return remotes[s.Value] && isPlainURL(s.Value)
	case "push.default":
		return s.Value != "matching"
	case "remote.*.url", "remote.*.pushurl", "submodule.*.url":
		return repo.Own && isPlainURL(s.Value) || slices.Contains(repo.Fixed, s)
	case "commit.gpgsign", "tag.gpgsign":
		return repo.Own && s.Value == "false"
	case "extensions.refstorage":
		return repo.Own && (s.Value == "files" || s.Value == "reftable")
	}
	return listed(harmlessKeys, shape) || repo.Own && listed(ownKeys, shape) || slices.Contains(repo.Fixed, s)
}

func listed(keys, shape string) bool {
	anyKey := shape[:strings.LastIndexByte(shape, '.')+1] + "*"
	for key := range strings.FieldsSeq(keys) {
		if key == shape || key == anyKey {
			return true
		}
	}
	return false
}

// isPlainURL takes a path, or an address that git reaches with no helper program of another name.
func isPlainURL(url string) bool {
	if scheme, rest, ok := strings.Cut(url, "://"); ok {
		return slices.Contains([]string{"https", "http", "ssh", "git", "file"}, scheme) && !strings.HasPrefix(rest, "-")
	}
	return !strings.Contains(url, "::") && !strings.HasPrefix(url, "-")
}
