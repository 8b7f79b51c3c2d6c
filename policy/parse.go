package policy

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/paddock-sandbox/paddock/internal/printable"
	"github.com/paddock-sandbox/paddock/policy/internal/endpoint"
	"github.com/paddock-sandbox/paddock/policy/internal/flattoml"
	"github.com/paddock-sandbox/paddock/policy/internal/glob"
)

// The keys of the format. A * stands for a name that the person chooses.
var (
	fileKeys    = []string{"version", "orchestrator"}
	sectionKeys = []string{
		"posture", "protect", "approve", "caches",
		"read.allow", "read.ask", "read.deny",
		"write.allow", "write.ask", "write.deny",
		"delete.allow", "delete.ask", "delete.deny",
		"commands.allow", "commands.ask", "commands.deny",
		"network.allow", "network.deny", "network.publish", "network.sockets", "network.shared", "network.ca",
		"git.fetch", "git.push",
		"env.pass", "env.set.*",
		"limits.memory", "limits.cpus", "limits.pids", "limits.timeout",
		"keys.*.host", "keys.*.base_url_env", "keys.*.path", "keys.*.header",
	}
)

type parser struct {
	doc   *Document
	line  int // of the value being read
	count int // of list entries so far
}

func (p *parser) errorAt(line int, err error) error {
	message := err.Error()
	if len(message) > 600 {
		message = message[:300] + " ... " + message[len(message)-250:]
	}
	return fmt.Errorf("%s: %s", place(p.doc.file, line), printable.Text(message))
}

func (p *parser) entry(e flattoml.Entry) error {
	s, role, parts := &p.doc.base, "", e.Key
	if strings.EqualFold(parts[0], "roles") {
		if len(parts) <= 2 && e.Kind != flattoml.Table {
			return errors.New("a role is a table; write [roles.NAME] with its rules below")
		}
		if len(parts) == 1 {
			return nil
		}
		var err error
		role, parts = parts[1], parts[2:]
		if s, err = p.role(role); err != nil || len(parts) == 0 {
			return err
		}
	}
	key, name := shapeOf(parts)
	isTable := slices.ContainsFunc(sectionKeys, func(known string) bool { return strings.HasPrefix(known, key+".") })
	switch {
	case isTable && e.Kind == flattoml.Table:
		if key == "keys.*" {
			_, err := p.token(s, name)
			return err
		}
		return nil
	case role != "" && slices.Contains(fileKeys, key):
		return fmt.Errorf("%s is not set per role; move it above the first [table]", key)
	case !slices.Contains(slices.Concat(fileKeys, sectionKeys, memberKeys), key):
		return unknownKey(e.Key, key)
	}
	written := strings.Replace(key, "*", name, 1)
	if first, ok := s.lines[written]; ok {
		return fmt.Errorf("%s is already set on line %d; merge the two", written, first)
	}
	s.note(written, e.Line)
	if err := p.set(s, role, key, name, e.Value); err != nil {
		return fmt.Errorf("%s: %w", written, err)
	}
	return nil
}

func (s *section) note(key string, line int) {
	if s.lines == nil {
		s.lines = map[string]int{}
	}
	s.lines[key] = line
}

// shapeOf lowers a key's case, and takes out the one part that is a name of the person's.
func shapeOf(parts []string) (key, name string) {
	var shape []string
	for _, part := range parts {
		if soFar := strings.Join(shape, "."); soFar == "keys" || soFar == "env.set" {
			name, part = part, "*"
		}
		shape = append(shape, strings.ToLower(part))
	}
	return strings.Join(shape, "."), name
}

func (p *parser) role(name string) (*section, error) {
	if s := p.doc.roles[name]; s != nil {
		return s, nil
	}
	if name == "" || len(name) > 128 || printable.Text(name) != name {
		return nil, fmt.Errorf("%q cannot name a role; use up to 128 printable characters", name)
	}
	if len(p.doc.roles) == maxRoles {
		return nil, fmt.Errorf(`a policy may have %d roles at most; let [roles."*"] stand for the rest`, maxRoles)
	}
	if p.doc.roles == nil {
		p.doc.roles = map[string]*section{}
	}
	p.doc.roles[name] = &section{}
	return p.doc.roles[name], nil
}

func (p *parser) set(s *section, role, key, name string, v flattoml.Value) (err error) {
	switch key {
	case "version":
	case "orchestrator":
		p.doc.orchestrator, err = textValue(v)
	case "agent", "instructions", "skills", "delegate":
		err = p.setMember(&s.member, role, key, v)
	case "posture":
		s.posture, err = parsePosture(v.Text)
	case "protect":
		err = p.rules(s, Rule{Class: Protect, Action: Deny, Role: role}, v)
	case "approve":
		err = each(p, v, &s.approve, approvalValue)
	case "caches":
		err = each(p, v, &s.caches, cacheValue)
	case "git.fetch", "git.push":
		err = p.setGit(&s.git, role, key, v)
	case "network.publish":
		err = each(p, v, &s.network.Publish, portValue)
	case "network.sockets":
		err = each(p, v, &s.network.Sockets, fileValue)
	case "network.shared":
		s.network.Shared, err = boolValue(v)
		s.setsShared = true
	case "network.ca":
		s.network.CA, err = fileValue(v)
	case "env.pass":
		err = each(p, v, &s.env.Pass, variablePatternValue)
	case "env.set.*":
		err = p.setVariable(s, name, v)
	case "limits.memory":
		s.limits.Memory, err = sizeValue(v)
	case "limits.cpus":
		s.limits.CPUs, err = cpusValue(v)
	case "limits.pids":
		s.limits.Pids, err = countValue(v)
	case "limits.timeout":
		s.limits.Timeout, err = durationValue(v)
	case "keys.*.host", "keys.*.base_url_env", "keys.*.path", "keys.*.header":
		err = p.setToken(s, name, strings.TrimPrefix(key, "keys.*."), v)
	default:
		table, action, _ := strings.Cut(key, ".")
		err = p.rules(s, Rule{Class: classOf(table), Action: Action(action), Role: role}, v)
	}
	return err
}

func classOf(table string) Class {
	switch table {
	case "commands":
		return Run
	case "network":
		return Net
	}
	return Class(table)
}

func (p *parser) spend(entries int) error {
	if p.count += entries; p.count > maxRules {
		return errors.New("a policy may have 10,000 rules at most; name folders or use wildcards in place of long lists")
	}
	return nil
}

// each reads a list into to. A single value counts as a list of one.
func each[T any](p *parser, v flattoml.Value, to *[]T, read func(flattoml.Value) (T, error)) error {
	items := v.Items
	if v.Kind != flattoml.List {
		items = []flattoml.Value{v}
	}
	if err := p.spend(len(items)); err != nil {
		return err
	}
	for _, item := range items {
		p.line = item.Line
		value, err := read(item)
		if err != nil {
			return err
		}
		*to = append(*to, value)
	}
	return nil
}

func (p *parser) rules(s *section, list Rule, v flattoml.Value) error {
	var entries []Rule
	err := each(p, v, &entries, func(item flattoml.Value) (Rule, error) {
		text, err := textValue(item)
		r := list
		r.Pattern, r.File, r.Line = text, p.doc.file, item.Line
		return r, err
	})
	if err != nil {
		return err
	}
	plain := 0
	for _, r := range entries {
		p.line = r.Line
		text, isException := strings.CutPrefix(r.Pattern, "!")
		if r.Pattern, err = p.pattern(r, strings.TrimSpace(text), isException); err != nil {
			return fmt.Errorf("%q: %w", text, err)
		}
		if isException {
			s.exceptions = append(s.exceptions, r)
		} else {
			s.rules = append(s.rules, r)
			plain++
		}
	}
	if plain == 0 && len(entries) > 0 {
		return errors.New(`"!" makes an exception to the other entries of its own list, and this list has none; add what it is an exception to`)
	}
	if list.Action == Allow {
		if s.allowLists == nil {
			s.allowLists = map[Class]int{}
		}
		s.allowLists[list.Class] = plain
	}
	return nil
}

func (p *parser) pattern(r Rule, text string, isException bool) (string, error) {
	switch r.Class {
	case Run:
		return cleanCommand(text)
	case Net:
		host, err := endpoint.ParseRule(text)
		if _, local := host.Loopback(); local && host.Port <= endpoint.NoPort && r.Action == Allow && !isException {
			return "", errors.New(`the host's loopback opens one port at a time; write it as "127.0.0.1:5432"`)
		}
		return host.String(), err
	}
	clean, err := glob.Clean(text)
	if err != nil {
		return "", err
	}
	return clean, p.spend(glob.Count(clean) - 1)
}

func (p *parser) setVariable(s *section, name string, v flattoml.Value) error {
	if err := checkVariable(name); err != nil {
		return err
	}
	if v.Kind < flattoml.String || strings.ContainsRune(v.Text, 0) {
		return errors.New("the value must be text in quotes, with no NUL character")
	}
	if s.env.Set == nil {
		s.env.Set = map[string]string{}
	}
	s.env.Set[name] = v.Text
	return p.spend(1)
}

// token returns the section's entry for a variable, adding it on first sight.
func (p *parser) token(s *section, name string) (*Key, error) {
	if i := slices.IndexFunc(s.keys, func(k Key) bool { return k.Env == name }); i >= 0 {
		return &s.keys[i], nil
	}
	if err := checkVariable(name); err != nil {
		return nil, err
	}
	s.note("keys."+name, p.line)
	s.keys = append(s.keys, Key{Env: name})
	return &s.keys[len(s.keys)-1], p.spend(1)
}

func (p *parser) setToken(s *section, name, field string, v flattoml.Value) error {
	key, err := p.token(s, name)
	if err != nil {
		return err
	}
	text, err := textValue(v)
	if err != nil {
		return err
	}
	switch field {
	case "base_url_env":
		key.BaseURLEnv = text
		return checkVariable(text)
	case "path":
		key.Path = strings.TrimSuffix(path.Join("/", text), "/")
		return checkWord(text, "-./~", `a base path such as "/v1"`)
	case "header":
		key.Header = text
		return checkWord(text, "-", `a header's name such as "Private-Token"`)
	}
	host, err := endpoint.Parse(text)
	if err == nil && strings.Contains(host.String(), "*") {
		err = errors.New("a token goes to one host and port; remove the wildcard")
	}
	key.Host = host.String()
	return err
}

func (p *parser) finish(s *section) error {
	for _, key := range s.keys {
		if key.Host == "" {
			p.line = s.lines["keys."+key.Env]
			return fmt.Errorf(`keys.%s does not say where the token may go; add host = "api.example.com"`, key.Env)
		}
	}
	return nil
}
