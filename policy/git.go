package policy

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/paddock-sandbox/paddock/internal/printable"
	"github.com/paddock-sandbox/paddock/policy/internal/flattoml"
)

// Git is what a sandbox may do with the project's own remotes, through the launcher.
type Git struct {
	Fetch bool       `json:"fetch,omitempty"`
	Push  []Branches `json:"push,omitempty"`
}

// Branches is one entry of git.push. As in git's refspecs, a * also matches slashes.
type Branches struct {
	Pattern string `json:"pattern"`
	Role    string `json:"role,omitempty"`
	// Source is the file and line, or what else allowed it.
	Source string `json:"source,omitempty"`
}

// gitSection is what one table of a file says.
type gitSection struct {
	Git
	setsFetch, replacesPush bool
}

func (p *parser) setGit(s *gitSection, role, key string, v flattoml.Value) (err error) {
	if key == "git.fetch" {
		s.Fetch, err = boolValue(v)
		s.setsFetch = true
	} else {
		s.replacesPush = role != ""
		err = each(p, v, &s.Push, func(v flattoml.Value) (Branches, error) {
			pattern, err := branchValue(v)
			return Branches{pattern, role, place(p.doc.file, v.Line)}, err
		})
	}
	if err == nil && s.setsFetch && !s.Fetch && len(s.Push) > 0 {
		return errors.New("git.push implies git.fetch; remove one of the two")
	}
	return err
}

func branchValue(v flattoml.Value) (string, error) {
	text, err := textValue(v)
	if err != nil {
		return "", err
	}
	name := strings.TrimPrefix(text, "refs/heads/")
	odd := func(c rune) bool { return c <= ' ' || c == 0x7f || strings.ContainsRune(`~^:?[\`, c) }
	switch {
	case name == text && strings.HasPrefix(name, "refs/"):
		return "", fmt.Errorf("%q is not a branch, and only branches can be listed", text)
	case strings.HasPrefix(name, "+") || strings.HasPrefix(name, "!"):
		return "", fmt.Errorf(`%q: a forced update or an exception cannot be listed; name the branches, such as "agent/*"`, text)
	case len(name) > 500 || strings.ContainsFunc(name, odd) || strings.Contains(name, "..") || strings.Contains("/"+name+"/", "//"):
		return "", fmt.Errorf(`%.200q is not the name of a branch; write one such as "fix-login", or "agent/*" for many`, text)
	}
	return name, nil
}

// apply lets a role's list replace the one that it inherits, as with every allow list.
func (g *Git) apply(s gitSection) {
	if s.setsFetch {
		g.Fetch = s.Fetch
	}
	g.Push = slices.DeleteFunc(slices.Clone(g.Push), func(b Branches) bool { return !g.Fetch || s.replacesPush && b.Role == "" })
	g.Push = append(g.Push, s.Push...)
	g.Fetch = g.Fetch || len(g.Push) > 0
}

func (b Branches) match(name string) bool {
	parts := strings.Split(b.Pattern, "*")
	rest, ok := strings.CutPrefix(name, parts[0])
	if len(parts) == 1 {
		return ok && rest == ""
	}
	for _, part := range parts[1 : len(parts)-1] {
		if ok {
			_, rest, ok = strings.Cut(rest, part)
		}
	}
	return ok && strings.HasSuffix(rest, parts[len(parts)-1])
}

// CheckPush decides whether a branch of the project's remotes may be created or moved forward.
func (p *Policy) CheckPush(branch string) Decision {
	for _, b := range p.Git.Push {
		if b.match(branch) {
			return Decision{Action: Allow, Rule: printable.Text(fmt.Sprintf("git.push %s (%s)", tomlString(b.Pattern), b.Source))}
		}
	}
	if len(p.Git.Push) == 0 {
		return Decision{Action: Deny, Rule: "git.push lists no branch"}
	}
	return Decision{Action: Deny, Rule: "not in git.push = " + p.Git.pushList()}
}

func (g Git) pushList() string {
	var patterns []string
	for _, b := range g.Push {
		patterns = append(patterns, tomlString(b.Pattern))
	}
	return printable.Text("[" + strings.Join(union(nil, patterns), ", ") + "]")
}

// AnyRoleMayPush reports whether some sandbox under these files could have put commits on a branch.
func (p *Policy) AnyRoleMayPush(branch string) bool {
	all := slices.Clone(p.Git.Push)
	for _, d := range p.Layers {
		all = append(all, d.base.git.Push...)
		for _, s := range d.roles {
			all = append(all, s.git.Push...)
		}
	}
	return slices.ContainsFunc(all, func(b Branches) bool { return b.match(branch) })
}

func (c *comparison) git() {
	lower, upper := c.lower.policy, c.upper.policy
	if upper.Git.Fetch && !lower.Git.Fetch && len(upper.Git.Push) == 0 {
		c.setting("git.fetch", "true")
	}
	for _, b := range upper.Git.Push {
		// Only a * matches a *, so a pattern that matches another's text covers all that the other does.
		if !lower.CheckPush(b.Pattern).Permits() {
			c.setting("git.push", tomlString(b.Pattern))
		}
	}
}

func (p *Plan) summariseGit(s *summary) {
	if !p.Git.Fetch || p.Host.Container {
		return
	}
	s.WriteString("\n## Git remotes\n\n`git fetch` and `git pull` work with the project's own remotes, by their names. ")
	if len(p.Git.Push) > 0 {
		s.WriteString("`git push` works for the branches " + p.Git.pushList() + ", but never with force, to delete, for a tag, or with a change to a protected file. ")
	}
	s.WriteString("A push that is refused becomes a question: tell the person, and repeat it once they have allowed it.\n")
}
