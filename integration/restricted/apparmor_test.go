//go:build integration

package restricted

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/paddock-sandbox/paddock/integration/internal/rig"
)

// Only the kernel matrix loads the profile. A parser before AppArmor 4 knows
// neither its ABI nor the userns rule, and is given the rest.
func TestAppArmorProfileParses(t *testing.T) {
	parser := rig.Need(t, "apparmor_parser")
	content, err := os.ReadFile("../../packaging/apparmor/paddock")
	rig.Must(t, err)
	profile := string(content)
	for _, line := range []string{"abi <abi/4.0>,", " userns,", " /usr/{,local/}bin/paddock flags=(unconfined) {"} {
		if !strings.Contains(profile, line) {
			t.Errorf("the profile lacks %q", line)
		}
	}
	if _, err := os.Stat("/etc/apparmor.d/abi/4.0"); err != nil {
		profile = strings.NewReplacer("abi/4.0", "abi/3.0", " userns,", "").Replace(profile)
	}
	parse := func(text string) ([]byte, error) {
		cmd := exec.Command(parser, "--skip-kernel-load", "--skip-cache", "--quiet")
		cmd.Stdin = strings.NewReader(text)
		return cmd.CombinedOutput()
	}
	if out, err := parse(profile); err != nil {
		t.Errorf("%v: %s", err, out)
	}
	if _, err := parse(strings.Replace(profile, "unconfined)", "nonsense)", 1)); err == nil {
		t.Error("the parser accepts a broken profile too")
	}
}
