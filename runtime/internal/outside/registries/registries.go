// Package registries finds where the person's own package managers download from. It knows no host
// itself: it reads their settings, and asks the tools for their defaults. Nothing in the project has a say.
package registries

import (
	"cmp"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/paddock-sandbox/paddock/internal/abspath"
	"github.com/paddock-sandbox/paddock/internal/environ"
	"github.com/paddock-sandbox/paddock/internal/plaintext"
	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/view"
	"github.com/paddock-sandbox/paddock/runtime/internal/wire"
)

const maxSettings = 1 << 20

// Person is whose tools are looked at. The paths are real.
type Person struct {
	Env           environ.Env
	Home, Project string
	// Cache is a folder that no sandbox can write, for what the tools have answered.
	Cache string
	// Writable, if set, reports whether sandboxes can write a path outside the project. No program there is started.
	Writable func(path string) bool
}

// found is what one tool uses, as URLs. Those that are chosen come from the person's settings.
type found struct{ chosen, defaults, git []string }

// Find lists the registries of every tool that the person has or has settings for.
func (p Person) Find() []policy.Registry {
	tools := []struct {
		name string
		find func() found
	}{{"npm", p.npm}, {"yarn", p.yarn}, {"pip", p.python}, {"go", p.golang}, {"cargo", p.cargo}, {"maven", p.maven}, {"gem", p.gem}}
	lists := make([][]policy.Registry, len(tools))
	var looking sync.WaitGroup
	for i, tool := range tools {
		looking.Go(func() {
			f := tool.find()
			add := func(urls []string, r policy.Registry) {
				for _, text := range urls {
					r.URL = publicPart(text)
					if u, err := url.Parse(text); err == nil && r.Git {
						r.URL += u.EscapedPath()
					}
					if r.Entries() != nil && !slices.ContainsFunc(lists[i], func(held policy.Registry) bool { return held.URL == r.URL }) {
						lists[i] = append(lists[i], r)
					}
				}
			}
			add(f.chosen, policy.Registry{Tool: tool.name, Chosen: true})
			add(f.git, policy.Registry{Tool: tool.name, Chosen: true, Git: true})
			add(f.defaults, policy.Registry{Tool: tool.name})
		})
	}
	looking.Wait()
	return slices.Concat(lists...)
}

// publicPart is what a sandbox may see of a URL: the scheme, the host and the port. The rest may hold a credential.
func publicPart(text string) string {
	scheme, rest, _ := strings.Cut(strings.TrimPrefix(strings.TrimSpace(text), "sparse+"), "://")
	// An unescaped password can hold a slash, and would then pass for the host.
	if slash, at := strings.Index(rest, "/"), strings.LastIndex(rest, "@"); at >= 0 && (slash < 0 || at < slash) {
		rest = rest[at+1:]
	} else if at > 0 && rest[at-1] != '/' {
		return ""
	}
	host, _, _ := strings.Cut(rest, "/")
	u, err := url.Parse(scheme + "://" + host)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" {
		return ""
	}
	return u.Scheme + "://" + u.Host
}

func (p Person) config(name string) string {
	return filepath.Join(cmp.Or(p.Env.Get("XDG_CONFIG_HOME"), p.Home+"/.config"), name)
}

// own resolves a path, unless it lies in the project or leads through it.
func (p Person) own(path string) (string, bool) {
	if !filepath.IsAbs(path) {
		return "", false
	}
	target, links := view.Trace(path)
	return target, !abspath.Within(p.Project, target) && !slices.ContainsFunc(links, func(link wire.Mount) bool { return abspath.Within(p.Project, link.Path) })
}

// read gives nothing for a file that is missing, odd or the project's.
func (p Person) read(path string) string {
	path, ok := p.own(path)
	if info, err := os.Stat(path); !ok || err != nil || !info.Mode().IsRegular() || info.Size() > maxSettings {
		return ""
	}
	text, _ := os.ReadFile(path)
	return string(plaintext.Decode(text))
}

// values reads key=value files, with later files winning. An indented line without a key of its own
// continues the value before it.
func (p Person) values(paths ...string) map[string]string {
	values := map[string]string{}
	for _, path := range paths {
		last := ""
		for line := range strings.Lines(p.read(path)) {
			text := strings.TrimSpace(line)
			key, value, ok := strings.Cut(text, "=")
			switch {
			case text == "" || text[0] == '#' || text[0] == ';':
			case (line[0] == ' ' || line[0] == '\t') && (!ok || strings.Contains(key, "://")):
				values[last] += " " + text
			case ok:
				last = strings.TrimSpace(key)
				values[last] = strings.Trim(strings.TrimSpace(value), `"'`)
			}
		}
	}
	return values
}

// urlsIn returns the http and https URLs in a text.
func urlsIn(text string) (urls []string) {
	for _, word := range strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune(" \t\n\"'`<>", r) }) {
		if at := strings.Index(word, "http"); at >= 0 && publicPart(word[at:]) != "" {
			urls = append(urls, word[at:])
		}
	}
	return urls
}
