package policy

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/paddock-sandbox/paddock/internal/abspath"
	"github.com/paddock-sandbox/paddock/policy/internal/flattoml"
	"github.com/paddock-sandbox/paddock/policy/internal/glob"
)

// memberKeys are set in a role's table only.
var memberKeys = []string{"agent", "instructions", "skills", "delegate"}

// Member says who a role is, apart from what it may touch.
type Member struct {
	// Agent plays the role when work is delegated to it.
	Agent string `json:"agent,omitempty"`
	// Instructions is the file of its standing brief. In a Plan the path is absolute.
	Instructions string `json:"instructions,omitempty"`
	// Skills are the only ones that it gets. None means all.
	Skills []string `json:"skills,omitempty"`
	// Delegate lists the roles that it may hand work to.
	Delegate []string `json:"delegate,omitempty"`
}

func (p *parser) setMember(m *Member, role, key string, v flattoml.Value) (err error) {
	if role == "" {
		return errors.New("this belongs to a role; move it below [roles.NAME]")
	}
	switch key {
	case "agent":
		m.Agent, err = nameValue(v)
		m.Agent = strings.ToLower(m.Agent)
	case "instructions":
		m.Instructions, err = fileValue(v)
	case "skills":
		err = each(p, v, &m.Skills, nameValue)
	case "delegate":
		err = each(p, v, &m.Delegate, nameValue)
	}
	return err
}

func nameValue(v flattoml.Value) (string, error) {
	text, err := textValue(v)
	if err == nil && text == "" {
		err = errors.New("the name is empty")
	}
	return text, err
}

// mergeTeam gathers every role's member keys, whichever role runs: each brief is protected from them all.
func (p *Policy) mergeTeam(layers []*Document) {
	for i, d := range layers {
		for _, role := range d.roleNames() {
			s := d.roles[role]
			if !slices.ContainsFunc(memberKeys, func(key string) bool { return s.lines[key] > 0 }) {
				continue
			}
			if p.Team == nil {
				p.Team = map[string]Member{}
			}
			m := p.Team[role]
			p.Team[role] = Member{
				Agent: cmp.Or(s.member.Agent, m.Agent), Instructions: cmp.Or(s.member.Instructions, m.Instructions),
				Skills: union(m.Skills, s.member.Skills), Delegate: union(m.Delegate, s.member.Delegate),
			}
			if file := s.member.Instructions; file != "" && !p.orchestrates() {
				p.Rules = append(p.Rules, Rule{Class: Protect, Action: Deny, Pattern: glob.Escape(file), File: d.file, Line: s.lines["instructions"], Layer: i})
			}
		}
	}
}

func (p *Policy) checkTeam(layers []*Document) error {
	for _, d := range layers {
		for _, role := range d.roleNames() {
			s := d.roles[role]
			for _, target := range s.member.Delegate {
				if target == anyRole || !slices.Contains(p.Roles, target) {
					return fmt.Errorf("%s: %q cannot delegate to %q, which is not a role; %s",
						place(d.file, s.lines["delegate"]), role, target, roleAdvice(target, p.Roles))
				}
			}
		}
	}
	return nil
}

func (f *Facts) placeTeam(team map[string]Member) map[string]Member {
	placed := maps.Clone(team)
	for role, m := range placed {
		if m.Instructions != "" {
			m.Instructions = glob.Absolute(m.Instructions, f.Project, f.Home)
			placed[role] = m
		}
	}
	return placed
}

// Players maps each role of the team to its agent, if it names one.
func (p *Policy) Players() map[string]string {
	players := map[string]string{}
	for role, m := range p.Team {
		players[role] = m.Agent
	}
	return players
}

// PostureFor says what a run's --posture means for a task of a role: nothing, where the role's own is as strict.
func (p *Policy) PostureFor(role string, flag Action) Action {
	var own Action
	for _, d := range p.Layers {
		if s := d.roles[role]; s != nil {
			own = cmp.Or(s.posture, own)
		}
	}
	if flag == "" || own != "" && own.strictness() >= flag.strictness() {
		return ""
	}
	return flag
}

// brief finds a brief from outside the project, which would show that file to the model.
func (c *comparison) brief() {
	role, f := c.upper.policy.Role, c.upper.facts
	file := c.upper.policy.Team[role].Instructions
	if file != "" && file != c.lower.policy.Team[role].Instructions && !abspath.Within(f.Project, path.Clean(glob.Absolute(file, f.Project, f.Home))) {
		c.setting("instructions", tomlString(file))
	}
}

// delegations finds each new way for the role to have something done that it may not do itself.
func (c *comparison) delegations(matcherOf func(role string) *matcher) {
	caller, team := c.upper.policy.Role, c.upper.policy.Team
	for _, target := range team[caller].Delegate {
		if slices.Contains(c.lower.policy.Team[caller].Delegate, target) {
			continue
		}
		for _, reached := range reach(team, target) {
			gain := comparison{lower: c.upper, upper: matcherOf(reached)}
			if gain.everything(); len(gain.found) > 0 {
				c.setting("delegate", tomlString(target)+", by which "+caller+" gains what "+reached+" may do")
				break
			}
		}
	}
}

// reach lists a role and all that it can hand work on to.
func reach(team map[string]Member, from string) []string {
	roles := []string{from}
	for i := 0; i < len(roles); i++ {
		roles = union(roles, team[roles[i]].Delegate)
	}
	return roles
}

func (p *Plan) summariseTeam(s *summary) {
	targets := p.Team[p.Role].Delegate
	if len(targets) == 0 {
		return
	}
	s.WriteString("\n## Your team\n\n" +
		"`paddock delegate ROLE TASK` hands a task to another agent, in a sandbox of its own in this project, and prints its reply. " +
		"A TASK of `-` is read from stdin. It knows only what the task says and what it was told before. " +
		"For a task that may outlast your tool's timeout, add `--start`, which prints an id at once; " +
		"then run `paddock delegate --collect ID` until it answers, or `paddock delegate --cancel ID`. Tasks end when you do.\n\n")
	s.item("Roles that you can call", targets)
}
