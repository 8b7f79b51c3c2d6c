package policy

import (
	"fmt"
	"slices"
	"strings"

	"github.com/paddock-sandbox/paddock/internal/pathjson"
	"github.com/paddock-sandbox/paddock/internal/plaintext"
	"github.com/paddock-sandbox/paddock/internal/printable"
	"github.com/paddock-sandbox/paddock/policy/internal/flattoml"
)

// MaxSize is the size in bytes of the largest policy file that Parse accepts.
const MaxSize = 1 << 20

const (
	formatVersion = 1
	maxRules      = 10_000
	maxRoles      = 100
	anyRole       = "*"
)

// Document is one parsed policy file. It never changes.
type Document struct {
	file, text   string
	narrowOnly   bool
	orchestrator string
	base         section
	roles        map[string]*section
}

// section is the top level of a file, or one role's table.
type section struct {
	posture           Action
	rules, exceptions []Rule
	git               gitSection
	approve, caches   []string
	allowLists        map[Class]int // how many entries each allow list that was written has
	env               Env
	limits            Limits
	network           Network
	setsShared        bool
	keys              []Key
	member            Member
	lines             map[string]int // by key
}

// Default returns the built-in layer: posture ask and no rules.
func Default() *Document {
	return &Document{text: "version = 1\nposture = \"ask\"\n", base: section{posture: Ask}}
}

// Narrowing returns d as a layer that can only take away from the layers below it. Its allow lists
// replace the inherited ones, and Compile fails if it permits anything that those layers do not.
func (d *Document) Narrowing() *Document {
	narrowing := *d
	narrowing.narrowOnly = true
	return &narrowing
}

// Parse reads a policy file. file names it in decisions and errors.
func Parse(file string, data []byte) (*Document, error) {
	if file == "" {
		file = "policy"
	}
	if len(data) > MaxSize {
		return nil, fmt.Errorf("%s: a policy may be 1 MiB at most; name folders or use wildcards in place of long lists", printable.Text(file))
	}
	text := plaintext.Decode(data)
	p := parser{doc: &Document{file: file, text: string(text)}}
	entries, syntax := flattoml.Read(text)
	// The version comes first, because a newer file's other errors would mislead.
	for _, entry := range entries {
		if len(entry.Key) == 1 && strings.EqualFold(entry.Key[0], "version") {
			if err := checkVersion(entry.Value); err != nil {
				return nil, p.errorAt(entry.Line, err)
			}
		}
	}
	if syntax != nil {
		return nil, p.errorAt(syntax.Line, fmt.Errorf("not valid TOML: %s", syntax.Message))
	}
	for _, entry := range entries {
		p.line = entry.Line
		if err := p.entry(entry); err != nil {
			return nil, p.errorAt(p.line, err)
		}
	}
	for _, s := range p.doc.sections() {
		if err := p.finish(s); err != nil {
			return nil, p.errorAt(p.line, err)
		}
	}
	return p.doc, nil
}

func (d *Document) roleNames() []string {
	var names []string
	for name := range d.roles {
		names = append(names, name)
	}
	slices.Sort(names)
	return names
}

func (d *Document) sections() []*section {
	sections := []*section{&d.base}
	for _, name := range d.roleNames() {
		sections = append(sections, d.roles[name])
	}
	return sections
}

type storedDocument struct {
	File       string `json:"file,omitempty"`
	Text       string `json:"text"`
	NarrowOnly bool   `json:"narrow_only,omitempty"`
}

// MarshalJSON stores the document as its text.
func (d *Document) MarshalJSON() ([]byte, error) {
	return pathjson.Marshal(storedDocument{d.file, d.text, d.narrowOnly})
}

// UnmarshalJSON parses what MarshalJSON stored.
func (d *Document) UnmarshalJSON(data []byte) error {
	var stored storedDocument
	if err := pathjson.Unmarshal(data, &stored); err != nil {
		return err
	}
	parsed, err := Parse(stored.File, []byte(stored.Text))
	if err != nil {
		return err
	}
	*d = *parsed
	d.file, d.narrowOnly = stored.File, stored.NarrowOnly
	return nil
}
