//go:build !cgo || !seccomp

package main

import (
	"strings"
	"testing"
)

func TestPartialBuildSaysWhatItLacks(t *testing.T) {
	for _, verb := range []string{"create", "run", "exec"} {
		root := newRootCommand(new(globals))
		root.SetArgs([]string{"--root", t.TempDir(), verb, "box"})
		if err := root.Execute(); err == nil || !strings.Contains(err.Error(), "-tags seccomp") {
			t.Errorf("%s gave %v", verb, err)
		}
	}
}
