package claude

import (
	"path"
	"slices"
	"strings"

	"github.com/paddock-sandbox/paddock/internal/abspath"
	"github.com/paddock-sandbox/paddock/policy"
)

const (
	// importDepth is how many imports deep Claude goes.
	importDepth = 5
	maxImports  = 200
)

// origin is who wrote a file of instructions, which decides what it may bring into view.
type origin int

const (
	// byPerson may import any file.
	byPerson origin = iota
	// byParent is a folder above the project. It may be someone else's checkout, so it imports only Markdown below itself.
	byParent
	// byProject brings nothing into view.
	byProject
)

// findInstructions shares the instructions and memory that Claude loads from outside the project.
func (c *session) findInstructions() {
	l, seen := c.launch, map[string]bool{}
	c.followImports(path.Join(l.Folder, "CLAUDE.md"), byPerson, "", 0, seen)
	for _, name := range l.List(path.Join(l.Folder, "rules")) {
		c.followImports(path.Join(l.Folder, "rules", name), byPerson, "", 0, seen)
	}
	for dir := l.Dir; dir != "/"; dir = path.Dir(dir) {
		from := byParent
		if abspath.Within(l.Project, dir) {
			from = byProject
		} else if dir == l.Home {
			from = byPerson
		}
		for _, name := range []string{"CLAUDE.md", "CLAUDE.local.md", "AGENTS.md", ".claude/CLAUDE.md", ".claude/rules"} {
			file := path.Join(dir, name)
			if !l.Exists(file) || abspath.Within(l.Folder, l.Real(file)) {
				continue
			}
			if from == byPerson || from == byParent && abspath.Within(dir, l.Real(file)) && path.Ext(l.Real(file)) == path.Ext(file) {
				c.needs.Settings.Shared = append(c.needs.Settings.Shared, file)
			} else if !abspath.Within(l.Project, l.Real(file)) {
				c.needs.Omit(policy.Omission{What: "the instructions that " + file + " links to", Path: l.Real(file)})
				continue
			}
			c.followImports(file, from, dir, 0, seen)
		}
	}
	memory := path.Join("projects", projectFolder(l.Repository), "memory")
	c.needs.Notes = []string{memory + "/*.md", memory + "/*/*.md"}
}

func (c *session) followImports(file string, from origin, top string, depth int, seen map[string]bool) {
	l := c.launch
	if seen[file] || depth >= importDepth || len(seen) > maxImports {
		return
	}
	seen[file] = true
	text, inProject, _ := l.ReadNamed(file)
	if inProject {
		from = byProject
	}
	for _, name := range imports(string(text)) {
		target := path.Join(path.Dir(l.Real(file)), name)
		if rest, ok := strings.CutPrefix(name, "~/"); ok {
			target = path.Join(l.Home, rest)
		} else if path.IsAbs(name) {
			target = path.Clean(name)
		}
		real := l.Real(target)
		switch {
		case !l.Exists(real) || len(l.List(real)) > 0:
			continue
		case abspath.Within(l.Project, real):
		case from == byPerson, from == byParent && abspath.Within(top, real) && path.Ext(real) == ".md":
			c.needs.Settings.Share(l, target, strings.HasPrefix(name, "~/"))
		default:
			c.needs.Omit(policy.Omission{What: real + ", which " + file + " imports", Path: real})
			continue
		}
		c.followImports(target, from, top, depth+1, seen)
	}
}

// imports lists the @paths of Markdown, outside its code.
func imports(text string) (names []string) {
	fenced := false
	for line := range strings.Lines(text) {
		if start := strings.TrimSpace(line); strings.HasPrefix(start, "```") || strings.HasPrefix(start, "~~~") {
			fenced = !fenced
		}
		for i, span := range strings.Split(line, "`") {
			if fenced || i%2 == 1 {
				continue
			}
			for word := range strings.FieldsSeq(strings.ReplaceAll(span, `\ `, "\x00")) {
				name, ok := strings.CutPrefix(word, "@")
				if name, _, _ = strings.Cut(strings.ReplaceAll(name, "\x00", " "), "#"); ok && name != "" && len(names) < maxImports && !slices.Contains(names, name) {
					names = append(names, name)
				}
			}
		}
	}
	return names
}
