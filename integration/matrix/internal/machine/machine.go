// Package machine reads the files that describe a test machine and say what
// paddock must do there.
package machine

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/paddock-sandbox/paddock/policy"
)

const (
	// FileVar names the machine's file to the tests that run on it.
	FileVar = "PADDOCK_TEST_MACHINE"
	// Passed is the last line of a machine whose tests all passed.
	Passed = "MATRIX RESULT: pass"
	// Enforce is the package whose tests every machine runs.
	Enforce = "matrix/enforce"
)

// Machine is a QEMU guest or a Vagrant box.
type Machine struct {
	// Name is the file's name without its extension.
	Name    string `toml:"-"`
	Version int    `toml:"version"`
	Title   string `toml:"title"`

	// Suite is the Debian suite whose cloud kernel a guest boots, with the parameters in Boot.
	Suite string `toml:"suite"`
	Boot  string `toml:"boot"`
	// Arch is named as in Go and Debian. It is amd64 unless the file says arm64.
	Arch string `toml:"arch"`
	// AppArmor confines every paddock but the installed one to namespaces that it cannot use.
	AppArmor bool `toml:"apparmor"`
	// Box is the Vagrant box.
	Box string `toml:"box"`

	// Kernel is the series, such as "6.1". With OrLater, it and Landlock are lower bounds.
	Kernel   string `toml:"kernel"`
	OrLater  bool   `toml:"or_later"`
	Landlock int    `toml:"landlock"`
	Broker   bool   `toml:"broker"`

	// Tests maps packages below integration to the pattern of their tests that run here.
	Tests map[string]string `toml:"tests"`

	User Expectation `toml:"user"`
	// Root is the same as User unless the file says otherwise.
	Root *Expectation `toml:"root"`
}

// Expectation is what one user gets.
type Expectation struct {
	Namespaces bool `toml:"namespaces"`
	// States has an entry for every protection.
	States map[string]policy.State `toml:"states"`
	// Open lists, by protection, the attempts that get through. All others must be refused.
	Open map[string][]string `toml:"open"`
	// Lacks lists the features that do not work. All others must.
	Lacks []string `toml:"lacks,omitempty"`
}

// Protections are in the order of doctor's report.
func Protections() []string {
	return []string{"writes", "reads", "protected config", "network", "host sockets", "host processes", "syscalls", "teardown"}
}

// Features are in the order of doctor's report.
func Features() []string {
	return []string{"proposals", "undo", "late denies", "hard links", "direct TCP", "live folders", "caches"}
}

// Lost lists the protections that are not enforced.
func (e Expectation) Lost() []string {
	return slices.DeleteFunc(Protections(), func(name string) bool { return e.States[name] == policy.Enforced })
}

// Opens reports whether an attempt gets through.
func (e Expectation) Opens(protection, attempt string) bool {
	return slices.Contains(e.Open[protection], attempt)
}

// UsesLandlock reports whether paddock applies Landlock, whose first version it takes only as a last resort.
func (m *Machine) UsesLandlock(e Expectation) bool {
	return m.Landlock > 1 || m.Landlock == 1 && !e.Namespaces
}

// Runs reports whether a kernel release and its Landlock ABI are the expected ones.
func (m *Machine) Runs(release string, landlock int) bool {
	order := slices.Compare(series(release), series(m.Kernel))
	return order == 0 && landlock == m.Landlock || m.OrLater && order >= 0 && landlock >= m.Landlock
}

func series(release string) []int {
	var major, minor int
	_, _ = fmt.Sscanf(release, "%d.%d", &major, &minor) // anything else is 0.0, which no file names
	return []int{major, minor}
}

// Load reads one file.
func Load(path string) (*Machine, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	m, err := parse(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	m.Name = strings.TrimSuffix(filepath.Base(path), ".toml")
	return m, nil
}

// LoadAll reads a folder's files, the oldest kernel first.
func LoadAll(dir string) ([]*Machine, error) {
	paths, _ := filepath.Glob(filepath.Join(dir, "*.toml"))
	if len(paths) == 0 {
		return nil, fmt.Errorf("no machines in %s; run this from the top of the checkout", dir)
	}
	var all []*Machine
	for _, path := range paths {
		m, err := Load(path)
		if err != nil {
			return nil, err
		}
		all = append(all, m)
	}
	slices.SortFunc(all, func(a, b *Machine) int {
		if order := slices.Compare(series(a.Kernel), series(b.Kernel)); order != 0 {
			return order
		}
		return strings.Compare(a.Name, b.Name)
	})
	return all, nil
}

func parse(data []byte) (*Machine, error) {
	m := &Machine{Arch: "amd64"}
	err := toml.NewDecoder(bytes.NewReader(data)).DisallowUnknownFields().Decode(m)
	unknown, hasUnknown := errors.AsType[*toml.StrictMissingError](err)
	switch {
	case err != nil && !hasUnknown:
		return nil, err
	case m.Version != 1:
		return nil, fmt.Errorf("version %d is not known; this checkout reads version 1", m.Version)
	case hasUnknown:
		return nil, fmt.Errorf("unknown key:\n%s", unknown.String())
	case m.Title == "" || series(m.Kernel)[0] == 0 || (m.Suite == "") == (m.Box == ""):
		return nil, errors.New("a machine needs a title, a kernel series, and either a suite or a box")
	case m.Arch != "amd64" && (m.Arch != "arm64" || m.Box != "" || m.AppArmor):
		return nil, errors.New("arch is amd64, or arm64 for a guest without AppArmor")
	}
	if m.Root == nil {
		m.Root = &m.User
	}
	return m, errors.Join(m.User.check(), m.Root.check())
}

// check keeps a file from excusing what it calls enforced, and from calling lost what nothing shows to be.
func (e Expectation) check() error {
	for _, name := range Protections() {
		switch state, open := e.States[name], len(e.Open[name]) > 0; {
		case state != policy.Enforced && state != policy.Degraded && state != policy.Unavailable:
			return fmt.Errorf("%q must be enforced, degraded or unavailable", name)
		case state == policy.Enforced && open:
			return fmt.Errorf("%q is enforced, so nothing of it can be open", name)
		case state != policy.Enforced && !open:
			return fmt.Errorf("%q is %s, so list what is open", name, state)
		}
	}
	if len(e.States) != len(Protections()) || len(e.Open) != len(e.Lost()) {
		return fmt.Errorf("the protections are %q", Protections())
	}
	if slices.ContainsFunc(e.Lacks, func(name string) bool { return !slices.Contains(Features(), name) }) {
		return fmt.Errorf("the features are %q", Features())
	}
	return nil
}
