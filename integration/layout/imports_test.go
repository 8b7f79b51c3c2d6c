// Package layout holds the source to the import rules of docs/architecture.md.
package layout

import (
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
)

const (
	module  = "github.com/paddock-sandbox/paddock/"
	wire    = "runtime/internal/wire"
	inside  = "runtime/internal/inside"
	outside = "runtime/internal/outside"
)

// mayImport lists what each place may import of ours, apart from itself and the helpers in internal.
var mayImport = map[string][]string{
	"internal":   {},
	"policy":     {},
	"projectors": {"policy"},
	"seccomp":    {"policy"},
	wire:         {"policy"},
	inside:       {wire, "seccomp", "policy"},
	// The launcher asks seccomp what the kernel supports.
	outside:           {wire, "projectors", "policy", "seccomp"},
	"runtime/sandbox": {outside, wire, "projectors", "policy"},
	// Both sides are one binary, and this package is where they branch off.
	"runtime/subprocess": {inside, outside, wire, "runtime/sandbox"},
	"cmd":                {"runtime/sandbox", "runtime/subprocess", "projectors", "policy", "seccomp"},
}

// initMayUse lists every module that runs beside the command. Each addition is more code for a hostile command to reach.
var initMayUse = []string{
	"github.com/bmatcuk/doublestar/v4",
	"github.com/creack/pty",
	"github.com/landlock-lsm/go-landlock",
	"github.com/moby/sys/mountinfo",
	"github.com/pelletier/go-toml/v2",
	"github.com/tailscale/hujson",
	"golang.org/x/net",
	"golang.org/x/sys",
	"golang.org/x/text",
	"kernel.org/pub/linux/libs/security/libcap/psx",
}

// initMustNotUse lists the parts of the standard library that speak protocols or load code.
var initMustNotUse = []string{"net/http", "crypto/tls", "crypto/x509", "os/user", "plugin", "text/template", "archive", "compress"}

func list(t *testing.T, format string, args ...string) (rows [][]string) {
	t.Helper()
	cmd := exec.Command("go", append([]string{"list", "-e", "-tags", "seccomp", "-f", format}, args...)...)
	cmd.Dir, cmd.Stderr = "../..", os.Stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(out)) {
		rows = append(rows, strings.Fields(line))
	}
	return rows
}

func under(dir, path string) bool { return path == dir || strings.HasPrefix(path, dir+"/") }

func placeOf(path string) string {
	for place := range mayImport {
		if under(place, path) {
			return place
		}
	}
	return ""
}

func allowed(from, to string) bool {
	place, target := placeOf(from), placeOf(to)
	return place != "" && (target == place || target == "internal" || slices.Contains(mayImport[place], target))
}

func TestTheRulesRefuseWhatCrossesALine(t *testing.T) {
	for _, crossing := range [][2]string{
		{inside + "/broker", outside + "/gitrepo"}, {outside + "/launch", inside + "/mounts"}, {inside + "/broker", "projectors"},
		{"internal/abspath", "policy"}, {"policy", wire}, {"runtime/internal/other", "policy"},
	} {
		if allowed(crossing[0], crossing[1]) {
			t.Errorf("%s may import %s", crossing[0], crossing[1])
		}
	}
}

func TestImportsStayOnTheirSide(t *testing.T) {
	seen := map[string]bool{}
	for _, row := range list(t, `{{.ImportPath}} {{join .Imports " "}}`, "./...") {
		from := strings.TrimPrefix(row[0], module)
		if under("integration", from) {
			continue
		}
		seen[placeOf(from)] = true
		for _, imported := range row[1:] {
			if to, ours := strings.CutPrefix(imported, module); ours && !allowed(from, to) {
				t.Errorf("%s imports %s; see the layout in docs/architecture.md", from, to)
			}
		}
	}
	for place := range mayImport {
		if !seen[place] {
			t.Errorf("found no package in %s", place)
		}
	}
}

func TestInitGainsNoDependency(t *testing.T) {
	var used []string
	for _, row := range list(t, `{{.ImportPath}} {{with .Module}}{{.Path}}{{end}}`, "-deps", "./"+inside+"/...") {
		if slices.ContainsFunc(initMustNotUse, func(name string) bool { return under(name, row[0]) }) {
			t.Errorf("init depends on %s", row[0])
		}
		if len(row) > 1 && row[1]+"/" != module {
			used = append(used, row[1])
		}
	}
	slices.Sort(used)
	if used = slices.Compact(used); !slices.Equal(used, initMayUse) {
		t.Errorf("init uses the modules\n  %s\nand initMayUse lists\n  %s", strings.Join(used, "\n  "), strings.Join(initMayUse, "\n  "))
	}
}
