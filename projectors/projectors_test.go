package projectors

import (
	"os/exec"
	"testing"
)

func TestHookCommandKeepsTextAsText(t *testing.T) {
	for _, word := range []string{"a b", "it's", "$(x)`y`", "~", "", "a\nb;"} {
		out, err := exec.Command("/bin/sh", "-c", `show() { printf %s "$2"; }; `+HookCommand("show", word)).Output()
		if err != nil || string(out) != word {
			t.Errorf("%q became %q, %v", word, out, err)
		}
	}
}
