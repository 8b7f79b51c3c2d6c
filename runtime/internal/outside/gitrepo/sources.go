package gitrepo

import (
	"errors"
	"fmt"
	"io/fs"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/internal/abspath"
)

const (
	maxConfigBytes = 4 << 20
	maxConfigFiles = 4 * maxCheckouts
	maxHooks       = 1000
)

// read parses one config file. What git could not read either counts as empty.
func (in *inspection) read(path string) []Setting {
	settings, known := in.configs[path]
	if known {
		return settings
	}
	if len(in.configs) > maxConfigFiles {
		in.fail(fmt.Errorf("its config includes over %d files", maxConfigFiles))
		return nil
	}
	data, err := ReadRegular(path, maxConfigBytes)
	if err != nil && !Absent(err) && !errors.Is(err, ErrNotRegular) && !errors.Is(err, fs.ErrPermission) && !errors.Is(err, unix.ELOOP) {
		in.fail(err)
	}
	// git stops at a bad line and runs nothing, until the person repairs it.
	settings, _ = ParseConfig(data)
	in.configs[path] = settings
	return settings
}

// include protects a config file and all that it includes, and returns their settings.
// Every includeIf counts, because a sandbox can make a condition true by switching branch.
func (in *inspection) include(path string) []Setting {
	var all []Setting
	seen := map[[2]string]bool{}
	for queue := []string{path}; len(queue) > 0; queue = queue[1:] {
		real := in.protectLinks(queue[0], "git config")
		if in.add(real, "git config"); in.protected[real] {
			// git renames this over the file, whoever wrote it.
			in.add(real+".lock", "git config")
		}
		// Includes are relative to the name by which a file was reached, not to its real one.
		dir, name := filepath.Split(queue[0])
		dir = in.links.real(dir)
		if seen[[2]string{dir, name}] {
			continue
		}
		seen[[2]string{dir, name}] = true
		settings := in.read(filepath.Join(dir, name))
		all = append(all, settings...)
		for _, s := range settings {
			if isInclude(s) {
				queue = append(queue, in.expand(s.Value, dir))
			}
		}
	}
	return all
}

func isInclude(s Setting) bool {
	return s.Key == "path" && s.Value != "" && (s.Section == "include" || s.Section == "includeif")
}

// sharedSettings reads the system's and the user's config. The usual files count also
// when a variable replaces them, since the person's next shell may not set it.
func (in *inspection) sharedSettings() []Setting {
	xdg := in.env.Get("XDG_CONFIG_HOME")
	if !filepath.IsAbs(xdg) {
		xdg = in.home + "/.config"
	}
	in.repo.Excludes = xdg + "/git/ignore"
	var all []Setting
	for _, path := range []string{
		"/etc/gitconfig", "/usr/local/etc/gitconfig", in.env.Get("GIT_CONFIG_SYSTEM"),
		xdg + "/git/config", in.home + "/.gitconfig", in.env.Get("GIT_CONFIG_GLOBAL"),
	} {
		if filepath.IsAbs(path) {
			all = append(all, in.include(path)...)
		}
	}
	count, _ := strconv.Atoi(in.env.Get("GIT_CONFIG_COUNT"))
	for i := range min(count, len(in.env)) {
		parts := strings.Split(in.env.Get("GIT_CONFIG_KEY_"+strconv.Itoa(i)), ".")
		if len(parts) < 2 {
			continue
		}
		s := Setting{
			Section: strings.ToLower(parts[0]), Subsection: strings.Join(parts[1:len(parts)-1], "."),
			Key: strings.ToLower(parts[len(parts)-1]), Value: in.env.Get("GIT_CONFIG_VALUE_" + strconv.Itoa(i)),
		}
		if all = append(all, s); isInclude(s) {
			all = append(all, in.include(in.expand(s.Value, in.project))...)
		}
	}
	in.protectCommands(all, in.project)
	return all
}

// expand makes a path from config absolute.
func (in *inspection) expand(path, base string) string {
	path = strings.TrimPrefix(path, ":(optional)")
	if rest, ok := strings.CutPrefix(path, "~"); ok {
		name, rest, _ := strings.Cut(rest, "/")
		if name == "" {
			return in.home + "/" + rest
		}
		if account, err := user.Lookup(name); err == nil {
			return account.HomeDir + "/" + rest
		}
	}
	return under(base, path)
}

// protectCommands covers what the settings would make git run when it works in dir.
func (in *inspection) protectCommands(settings []Setting, dir string) {
	for _, s := range settings {
		switch {
		case s.Value == "":
		case s.is("core", "hookspath"):
			in.protectHooks(in.expand(s.Value, dir), "git hooks (core.hooksPath)")
		case s.is("init", "templatedir"):
			in.protect(in.expand(s.Value, dir), "git's template for hooks and config (init.templateDir)")
		default:
			command, ok := commandOf(s)
			if !ok {
				continue
			}
			reason := "git runs it (" + s.name() + ")"
			// Some settings are run without a shell, so a blank is part of the name.
			if whole := in.expand(command, dir); strings.Contains(command, " ") && len(whole) < unix.PathMax && exists(whole) && !isFolder(whole) {
				in.protect(whole, reason)
			}
			for _, script := range scriptsIn(command) {
				if path := in.expand(script, dir); !isFolder(path) {
					in.protect(path, reason)
				}
			}
		}
	}
}

// protectHooks covers a folder of hooks, and the targets of those that are links.
func (in *inspection) protectHooks(dir, reason string) {
	dir = in.protectLinks(dir, reason)
	if in.protected[dir] {
		return
	}
	if abspath.Within(dir, in.project) {
		for name := range strings.FieldsSeq(hookNames) {
			in.protect(dir+"/"+name, reason)
		}
		return
	}
	in.add(dir, reason)
	in.protectLinkedHooks(dir, true)
}

func (in *inspection) protectLinkedHooks(dir string, descend bool) {
	entries, more, _ := List(dir, maxHooks)
	if more {
		in.fail(fmt.Errorf("%s holds over %d hooks", dir, maxHooks))
	}
	for _, entry := range entries {
		path := dir + "/" + entry.Name()
		switch {
		case entry.Type() == fs.ModeSymlink:
			in.protect(path, "a git hook links to it")
		case entry.IsDir() && descend && slices.Contains(strings.Fields(hookNames), strings.TrimSuffix(entry.Name(), ".d")):
			in.protectLinkedHooks(path, false)
		}
	}
}

const hookNames = `applypatch-msg pre-applypatch post-applypatch pre-commit pre-merge-commit prepare-commit-msg
commit-msg post-commit pre-rebase post-checkout post-merge pre-push pre-receive update proc-receive post-receive
post-update reference-transaction push-to-checkout pre-auto-gc post-rewrite sendemail-validate fsmonitor-watchman
p4-changelist p4-prepare-changelist p4-post-changelist p4-pre-submit post-index-change`
