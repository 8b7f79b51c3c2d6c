package machine

import (
	"os"
	"reflect"
	"strings"
	"testing"

	"github.com/pelletier/go-toml/v2"
)

func sample(tb testing.TB) string {
	data, err := os.ReadFile("testdata/v1.toml")
	if err != nil {
		tb.Fatal(err)
	}
	return string(data)
}

func TestAFileSurvivesTheWayToItsMachine(t *testing.T) {
	m, err := parse([]byte(sample(t)))
	if err != nil {
		t.Fatal(err)
	}
	if !reflect.DeepEqual(m.Root.Lost(), []string{"teardown"}) || !m.Root.Opens("teardown", "keeper killed") {
		t.Errorf("root does not inherit the user's expectation: %+v", m.Root)
	}
	data, err := toml.Marshal(m)
	if err != nil {
		t.Fatal(err)
	}
	if again, err := parse(data); err != nil || !reflect.DeepEqual(again, m) {
		t.Errorf("%v: got %+v, want %+v", err, again, m)
	}
}

func TestFilesThatCouldHideAFaultAreRefused(t *testing.T) {
	for _, c := range []struct{ old, replacement, want string }{
		{"version = 1", "version = 2\nnew_key = 1", "version 2"},
		{"landlock =", "landlok =", "landlok"},
		{"version = 1", "version = 1\narch = 'aarch64'", "arch is"},
		{`suite = "trixie"`, "", "suite or a box"},
		{`reads = "enforced"`, "", `"reads" must be`},
		{`reads = "enforced"`, `reads = "fine"`, `"reads" must be`},
		{`reads = "enforced"`, `reads = "degraded"`, "list what is open"},
		{`teardown = "degraded"`, `teardown = "enforced"`, "nothing of it can be open"},
		{"[user.open]", "[user.open]\nraeds = [\"list hidden\"]", "the protections are"},
	} {
		if _, err := parse([]byte(strings.Replace(sample(t), c.old, c.replacement, 1))); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("with %q: got %v, want %q", c.replacement, err, c.want)
		}
	}
}

func TestRuns(t *testing.T) {
	for _, c := range []struct {
		release        string
		landlock       int
		exact, orLater bool
	}{
		{"6.12.9-cloud-amd64", 6, true, true},
		{"6.12.9", 5, false, false},
		{"6.1.0", 6, false, false},
		{"6.8.0", 6, false, false},
		{"7.0.1", 8, false, true},
	} {
		exact, orLater := &Machine{Kernel: "6.12", Landlock: 6}, &Machine{Kernel: "6.12", Landlock: 6, OrLater: true}
		if exact.Runs(c.release, c.landlock) != c.exact || orLater.Runs(c.release, c.landlock) != c.orLater {
			t.Errorf("wrong about %+v", c)
		}
	}
}
