package policy

import (
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/paddock-sandbox/paddock/internal/volume"
	"github.com/paddock-sandbox/paddock/policy/internal/glob"
)

// OnHost returns a container's plan in the host's terms: it says of each file of a volume what p
// says of that file's path in the container. The project must lie in a volume.
func (p *Plan) OnHost(volumes volume.Map) *Plan {
	f := Facts{
		Host: p.Host, GitDirs: volumes.AllToHost(p.GitDirs...), Worktrees: volumes.AllToHost(p.Worktrees...),
		Volumes: volumes.AllToHost(p.Volumes...), IgnoresCase: p.IgnoresCase, Links: map[string]string{},
	}
	f.Project, _ = volumes.ToHost(p.Project)
	for _, protected := range p.Protected {
		for _, host := range volumes.AllToHost(protected.Path) {
			protected.Path = host
			f.Protected = append(f.Protected, protected)
		}
	}
	for link, target := range p.Links {
		if both := volumes.AllToHost(link, target); len(both) == 2 {
			f.Links[both[0]] = both[1]
		}
	}

	moved := p.Policy
	moved.Rules, moved.Exceptions, moved.Layers = p.rulesOnHost(p.Rules, volumes), p.rulesOnHost(p.Exceptions, volumes), nil
	// A volume that is mounted in the project is part of it only in the container.
	nested := volumes.Below(p.Project)
	for _, inside := range slices.Sorted(maps.Keys(nested)) {
		if p.Check(Write, inside).Permits() {
			moved.Rules = append(moved.Rules, Rule{Class: Write, Action: Allow, Pattern: glob.Escape(nested[inside])})
		}
	}
	return compile(&moved, f)
}

func (p *Plan) rulesOnHost(rules []Rule, volumes volume.Map) (moved []Rule) {
	for _, rule := range rules {
		rule.Matches = volumes.AllToHost(rule.Matches...)
		relative := !strings.HasPrefix(rule.Pattern, "/") && !strings.HasPrefix(rule.Pattern, "~") && !strings.Contains(rule.Pattern, "..")
		if relative || !rule.Class.isPath() && rule.Class != Protect {
			moved = append(moved, rule)
			continue
		}
		for _, pattern := range glob.Locate(rule.Pattern, p.Project, p.Home) {
			texts := patternsOnHost(pattern, volumes)
			if target, linked := p.Links[pattern.Base]; linked {
				texts = append(texts, patternsOnHost(glob.Pattern{Base: target, Rest: pattern.Rest}, volumes)...)
			}
			for _, text := range texts {
				rule.Pattern = text
				moved = append(moved, rule)
			}
		}
	}
	return moved
}

// patternsOnHost has a pattern for the volume that holds the base, and for each one below it that could match.
func patternsOnHost(pattern glob.Pattern, volumes volume.Map) (texts []string) {
	add := func(host string, rest []string) {
		texts = append(texts, path.Join(append([]string{glob.Escape(host)}, rest...)...))
	}
	if host, _ := volumes.ToHost(pattern.Base); host != "" {
		add(host, pattern.Rest)
	}
	below := volumes.Below(pattern.Base)
	for _, inside := range slices.Sorted(maps.Keys(below)) {
		folders := strings.Split(strings.Trim(strings.TrimPrefix(inside, pattern.Base), "/"), "/")
		for _, rest := range remainders(pattern.Rest, folders) {
			add(below[inside], rest)
		}
	}
	return texts
}

// remainders returns what may be left of a pattern's components once they have matched the folders.
func remainders(components, folders []string) (left [][]string) {
	// reached[i] says that the first i components can match the folders so far.
	end := len(components)
	reached := make([]bool, end+1)
	reached[0] = true
	for _, folder := range folders {
		next := make([]bool, end+1)
		for i, component := range components {
			switch {
			case !reached[i]:
			case component == "**":
				next[i], reached[i+1] = true, true
			case doublestar.MatchUnvalidated(component, folder):
				next[i+1] = true
			}
		}
		// A match covers what is below it.
		next[end] = next[end] || reached[end]
		reached = next
	}
	for i, is := range reached {
		if is {
			left = append(left, components[i:])
		}
	}
	return left
}
