package policy

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/paddock-sandbox/paddock/internal/abspath"
	"github.com/paddock-sandbox/paddock/internal/printable"
)

// judgedForReads returns the masked roots in which the broker must judge each read: those that a
// person's rule overlaps, and those that nothing else can divide.
func (p *Plan) judgedForReads() []string {
	if !p.Host.Broker {
		return nil
	}
	m := p.match()
	return slices.DeleteFunc(slices.Clone(p.roots.Masked), func(root string) bool {
		leftOut := slices.ContainsFunc(p.Exceptions, func(r Rule) bool { return r.Action != Deny && r.Class.isPath() && m.overlaps(r, []string{root}) })
		return !p.DeniesReadsIn(root) && !leftOut && (p.Host.Namespaces || !p.needsMask(root))
	})
}

// CheckRead is Check for reading, with two corrections for what a rule's author means. An editor's
// working copy of a denied file is denied too. And a Python virtual environment is not a dotenv
// file, though it may be called .env. exists says whether the disk has something at a path.
func (p *Plan) CheckRead(absPath string, exists func(string) bool) Decision {
	d := p.Check(Read, absPath)
	if !d.Permits() {
		if p.inVirtualenv(absPath, d, exists) {
			return Decision{Action: Allow, Rule: "a Python virtual environment, not the file that " + d.Rule + " is for"}
		}
		return d
	}
	dir, name := path.Split(absPath)
	if original := copiedByEditor(name); original != "" {
		if d := p.Check(Read, dir+original); !d.Permits() && d.File != "" {
			d.Rule += ", as an editor's copy of such a file"
			return d
		}
	}
	return d
}

// inVirtualenv goes by the layout, so that a pyvenv.cfg alone opens nothing else in a folder.
func (p *Plan) inVirtualenv(absPath string, denial Decision, exists func(string) bool) bool {
	parent, rest, found := strings.Cut(absPath+"/", "/.env/")
	if !found || denial.File == "" {
		return false
	}
	first, _, _ := strings.Cut(rest, "/")
	return slices.Contains([]string{"", "bin", "lib", "lib64", "include", "share", "pyvenv.cfg", "CACHEDIR.TAG", ".gitignore", ".lock"}, first) &&
		p.Check(Read, parent+"/.env") == denial && p.Check(Read, parent+"/.venv/"+rest).Permits() && exists(parent+"/.env/pyvenv.cfg")
}

// copiedByEditor returns the name of the file that name is a draft, backup or swap file of, or "".
func copiedByEditor(name string) string {
	for _, form := range [...][2]string{
		{"", "~"}, {"#", "#"}, {".", ".swp"}, {".", ".swo"}, {"", ".swp"}, {"", ".swo"}, {".", ".kate-swp"}, {"", "___jb_tmp___"}, {"", "___jb_old___"}, {"", ".vsctmp"},
	} {
		if rest, ok := strings.CutSuffix(name, form[1]); ok && strings.HasPrefix(rest, form[0]) {
			original := rest[len(form[0]):]
			if form[0] == "." && strings.HasPrefix(form[1], ".sw") && !strings.Contains(original, ".") {
				return rest // vim adds no dot to a name that starts with one
			}
			return original
		}
	}
	if original, serial, ok := strings.Cut(name, ".tmp"); ok && strings.Trim(serial, ".-0123456789") == "" {
		return original
	}
	return ""
}

// Redacts reports whether absPath is a config, or git's draft of one, that is read without its credentials.
func (p *Plan) Redacts(absPath string) bool {
	return slices.Contains(p.Redacted, strings.TrimSuffix(absPath, ".lock"))
}

// DeniesReadsIn reports whether a person's read deny can match in a folder.
func (p *Plan) DeniesReadsIn(absDir string) bool {
	return slices.ContainsFunc(p.Rules, func(r Rule) bool {
		return r.Class == Read && r.Action == Deny && p.match().overlaps(r, []string{absDir})
	})
}

// History is what git's history shows of the files that read denies name.
type History struct {
	// Denied are those files.
	Denied []string `json:"denied,omitempty"`
	// Failure says why the history could not be searched.
	Failure string `json:"failure,omitempty"`
}

// Holds reports whether git's history holds absPath, or something below it.
func (h History) Holds(absPath string) bool {
	return slices.ContainsFunc(h.Denied, func(denied string) bool { return abspath.Within(absPath, denied) })
}

// HistoryWarning says what can be read through git in spite of a read deny, or is "".
func (p *Plan) HistoryWarning() string {
	const mostNamed = 3
	switch denied := p.History.Denied; {
	case p.History.Failure != "":
		return "git's history could not be searched for denied files: " + printable.Text(p.History.Failure)
	case len(denied) > 0:
		var names []string
		for _, path := range denied[:min(len(denied), mostNamed)] {
			names = append(names, printable.Text(p.match().short(path)))
		}
		if len(denied) > mostNamed {
			names[mostNamed-1] += fmt.Sprintf(" and %d more", len(denied)-mostNamed)
		}
		return "git's history holds " + strings.Join(names, ", ") + ", so the sandbox can read what was committed in spite of read.deny"
	}
	return ""
}

// HistoryRemedy is what to do about a HistoryWarning.
const HistoryRemedy = `Replace the secret, and take the file out of the history and the reflog, or add a "!" exception if it holds none`

// Redact sets Facts.Redacted in a plan that is not yet in use. Which files can be read, only the plan tells.
func (p *Plan) Redact(configs []string) {
	if p.Redacted = configs; len(configs) > 0 {
		p.Protections = p.assess()
	}
}
