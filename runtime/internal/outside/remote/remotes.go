// Package remote lets git in a sandbox fetch from and push to the project's remotes, while keys and
// credential helpers stay outside. Inside, a remote helper passes git's own protocol to the launcher.
// The launcher plays the server, and runs the person's git in a mirror that no sandbox can write.
package remote

import (
	"cmp"
	"fmt"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"github.com/paddock-sandbox/paddock/internal/abspath"
)

// setting is one line of `git config --list`. Git has lowered the case of its section and its name.
type setting struct{ key, value string }

func parseSettings(listing string) (all []setting) {
	for entry := range strings.SplitSeq(listing, "\x00") {
		key, value, hasValue := strings.Cut(entry, "\n")
		if !hasValue {
			value = "true"
		}
		if key != "" {
			all = append(all, setting{key, value})
		}
	}
	return all
}

func (s setting) parts() (section, subsection, name string) {
	section, rest, _ := strings.Cut(s.key, ".")
	if at := strings.LastIndexByte(rest, '.'); at >= 0 {
		return section, rest[:at], rest[at+1:]
	}
	return section, "", rest
}

// connects reports whether a setting says how to reach a server, or how to log in there.
// No other is passed on, so that no hook runs and nothing more is pushed than was judged.
func (s setting) connects() bool {
	section, _, _ := s.parts()
	return slices.Contains([]string{"http", "credential", "ssh", "protocol", "safe"}, section) ||
		slices.Contains([]string{"core.sshcommand", "core.askpass", "core.gitproxy"}, s.key)
}

// ownName is what every remote is called in its mirror.
const ownName = "upstream"

// endpoint is one address of a remote, with the settings that lead there.
type endpoint struct {
	// address holds no credential, as it is among the arguments of git's helpers, which other processes can read.
	address  string
	settings []setting
	env      []string
}

// remote is where to fetch, and each place to push.
type remote struct {
	fetch endpoint
	push  []endpoint
}

// remotesOf finds the remotes in a repository's settings. dir is where relative paths start.
func remotesOf(all []setting, dir string) map[string]remote {
	urls, pushURLs, own := map[string][]string{}, map[string][]string{}, map[string][]setting{}
	for _, s := range all {
		switch section, remote, name := s.parts(); {
		case section != "remote" || remote == "":
		case name == "url":
			urls[remote] = appendOrReset(urls[remote], s.value)
		case name == "pushurl":
			pushURLs[remote] = appendOrReset(pushURLs[remote], s.value)
		case slices.Contains([]string{"proxy", "proxyauthmethod", "uploadpack", "receivepack", "vcs"}, name):
			own[remote] = append(own[remote], setting{"remote." + ownName + "." + name, s.value})
		}
	}
	shared := slices.DeleteFunc(slices.Clone(all), func(s setting) bool { return !s.connects() })
	remotes := map[string]remote{}
	for name, list := range urls {
		if len(list) == 0 {
			continue
		}
		at := func(address string) endpoint { return newEndpoint(address, dir, slices.Concat(shared, own[name])) }
		plain := func(address string) string { return cmp.Or(rewrite(all, "insteadof", address), address) }
		r := remote{fetch: at(plain(list[0]))}
		for _, address := range pushURLs[name] {
			r.push = append(r.push, at(plain(address)))
		}
		for _, address := range list {
			if len(pushURLs[name]) == 0 {
				r.push = append(r.push, at(cmp.Or(rewrite(all, "pushinsteadof", address), plain(address))))
			}
		}
		remotes[name] = r
	}
	return remotes
}

func appendOrReset(list []string, value string) []string {
	if value == "" {
		return nil
	}
	return append(list, value)
}

// rewrite applies the longest matching url.BASE.KIND, or returns "".
func rewrite(all []setting, kind, address string) (rewritten string) {
	longest := -1
	for _, s := range all {
		section, base, name := s.parts()
		if rest, ok := strings.CutPrefix(address, s.value); ok && section == "url" && name == kind && len(s.value) > longest {
			rewritten, longest = base+rest, len(s.value)
		}
	}
	return rewritten
}

// passwordHelper answers git from the environment.
const passwordHelper = `!f() { test "$1" != get || printf 'password=%s\n' "$PADDOCK_GIT_PASSWORD"; }; f`

func newEndpoint(address, dir string, settings []setting) endpoint {
	e := endpoint{address: address, settings: settings}
	u, err := url.Parse(address)
	switch path, local := localPath(address); {
	case local && !filepath.IsAbs(path) && !strings.HasPrefix(path, "~"):
		e.address = filepath.Join(dir, path)
	case err == nil && u.User != nil && (u.Scheme == "https" || u.Scheme == "http"):
		scope := fmt.Sprintf("credential.%s://%s.", u.Scheme, u.Host)
		password, given := u.User.Password()
		if given {
			e.settings = append(e.settings, setting{scope + "helper", ""})
		}
		// A token may stand as the user's name, with no password. So this helper is the last resort.
		e.settings = append(e.settings, setting{scope + "username", u.User.Username()}, setting{scope + "helper", passwordHelper})
		u.User = nil
		e.address, e.env = u.String(), []string{"PADDOCK_GIT_PASSWORD=" + password}
	}
	e.settings = append(e.settings, setting{"remote." + ownName + ".url", e.address})
	return e
}

// localPath tells a path from a URL and from ssh's host:path, as git does.
func localPath(address string) (path string, local bool) {
	if rest, ok := strings.CutPrefix(address, "file://"); ok {
		// Git skips a host name here.
		_, rest, _ = strings.Cut(rest, "/")
		if decoded, err := url.PathUnescape(rest); err == nil {
			rest = decoded
		}
		return "/" + rest, true
	}
	host, _, hasColon := strings.Cut(address, ":")
	return address, !hasColon || strings.Contains(host, "/")
}

// inReach reports whether an endpoint is a folder that a sandbox can write. Nothing from there is the person's.
func (e endpoint) inReach(home string, writable func(path string) bool) bool {
	path, local := localPath(e.address)
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		path = filepath.Join(home, rest)
	}
	// Git tries each of these endings.
	return local && slices.ContainsFunc([]string{"", "/.git", ".git", ".git/.git"}, func(ending string) bool {
		return !filepath.IsAbs(path) || writable(filepath.Clean(path+ending)) || writable(abspath.Real(path+ending))
	})
}
