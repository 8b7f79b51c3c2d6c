package main

import (
	"context"
	"path/filepath"

	"github.com/paddock-sandbox/paddock/integration/internal/guest"
	"github.com/paddock-sandbox/paddock/integration/matrix/internal/machine"
)

// toolsSuite gives the guests their busybox and an AppArmor parser that knows the userns rule.
const toolsSuite = "trixie"

// archive is what the guests of one architecture take from Debian.
type archive struct{ guest.Archive }

// kernel comes with the modules that paddock can use.
func (a archive) kernel(suite string) guest.Kernel {
	return a.Kernel("kernel", suite, "inet_diag", "tcp_diag", "overlay")
}

func (a archive) tools() guest.Bundle {
	return a.Tools("tools", toolsSuite, []string{"busybox-static", "apparmor", "libc6"},
		"*/bin/busybox", "*/apparmor_parser", "./etc/apparmor.d", "*/libc.so.6", "*/x86_64-linux-gnu/ld-linux-x86-64.so.2")
}

func (a archive) disk() string { return filepath.Join(a.Work, "disk") }

func (a archive) fetch(ctx context.Context, guests []*machine.Machine) error {
	bundles := []guest.Bundle{a.tools()}
	for _, m := range guests {
		bundles = append(bundles, a.kernel(m.Suite).Bundle)
	}
	return a.Fetch(ctx, bundles...)
}
