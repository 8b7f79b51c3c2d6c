//go:build integration

package packages_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/integration/internal/rig"
)

const profile = "/etc/apparmor.d/paddock"

// disposableSystem lays a scratch layer over what dpkg writes, in the rig's private mount namespace.
// It hides securityfs too, so that no profile can reach the kernel. It returns root's world.
func disposableSystem(t *testing.T) *rig.World {
	root := newUser(t, rig.AsRoot)
	mount := func(fsType, target, options string) {
		if err := unix.Mount(fsType, target, fsType, 0, options); err != nil {
			t.Fatalf("mounting %s on %s: %v", fsType, target, err)
		}
		t.Cleanup(func() { rig.Must(t, unix.Unmount(target, unix.MNT_DETACH)) })
	}
	mount("tmpfs", root.Outside, "")
	mount("tmpfs", "/var/log", "")
	if root.Exists("/sys/kernel/security") {
		mount("tmpfs", "/sys/kernel/security", "")
	}
	for _, dir := range []string{"/usr/bin", "/usr/share", "/var/lib/dpkg", "/etc/apparmor.d"} {
		upper, work := filepath.Join(root.Outside, "upper", dir), filepath.Join(root.Outside, "work", dir)
		root.Mkdir(upper)
		root.Mkdir(work)
		mount("overlay", dir, fmt.Sprintf("lowerdir=%s,upperdir=%s,workdir=%s", dir, upper, work))
	}
	rig.Must(t, os.RemoveAll(profile))
	return root
}

// dpkg runs no other package's triggers, which write elsewhere, and unpacks what slim images leave out.
const dpkg = "dpkg --no-triggers --force-unsafe-io --path-include='*' "

func install(t *testing.T) string { return dpkg + "--install " + rig.Quote(released(t, "*.deb")) }

func TestTheDebInstallsWorksAndLeaves(t *testing.T) {
	root := disposableSystem(t)
	root.Native(install(t)).OK().Hides("warning")
	root.Native("dpkg --verify paddock").OK().Hides("/usr")
	root.Native("dpkg-query -W -f '${Status} ${Depends}' paddock").OK().Prints("ok installed", "libseccomp2", "libc6")
	parses := root.Native("apparmor_parser --skip-kernel-load --skip-cache /usr/share/paddock/apparmor/paddock").Code == 0
	if root.Exists(profile) != parses {
		t.Errorf("this machine's parser reads the profile: %v; it was installed: %v", parses, !parses)
	}

	w := newUser(t)
	w.Native("/usr/bin/paddock-oci --version").OK().Prints("commit: "+head(t), "libseccomp: 2.")
	w.Native("man -w paddock-run").OK().Prints("/usr/share/man/man1/paddock-run.1.gz")
	doesTheMainJob(w, "/usr/bin/paddock", "claude")

	root.Native(dpkg + "--purge paddock").OK()
	root.Native("find /usr/bin /usr/share /etc/apparmor.d -maxdepth 3 -name '*paddock*'").OK().Hides("paddock")
}

// The machine has only one parser, so a stand-in plays each generation and records its calls.
func TestTheProfileGoesOnlyWhereItParses(t *testing.T) {
	root := disposableSystem(t)
	root.Setenv("PATH", root.Path("~/bin")+":"+root.Getenv("PATH"))
	parser := func(status int) {
		root.Write("~/bin/apparmor_parser", fmt.Sprintf("#!/bin/sh\necho \"$*\" >>%s\nexit %d\n", root.Path("calls"), status))
	}
	want := func(installed bool, when string) {
		t.Helper()
		if root.Exists(profile) != installed {
			t.Fatalf("%s, want the profile installed: %v", when, installed)
		}
	}
	root.Mkdir("/sys/kernel/security/apparmor")

	parser(1)
	root.Native(install(t)).OK()
	want(false, "with an old parser")

	parser(0)
	root.Native("dpkg-trigger --by-package apparmor /etc/apparmor.d/abi/4.0 && dpkg --triggers-only paddock").OK()
	want(true, "after an upgrade of AppArmor")
	root.Native("cmp /usr/share/paddock/apparmor/paddock " + profile + " && cat calls").OK().Prints("--replace --skip-read-cache " + profile)

	root.Native(dpkg + "--remove paddock && cat calls").OK().Prints("--remove " + profile)
	want(false, "after removal")

	root.Write(profile, "# edited\n")
	root.Native(install(t) + " && " + dpkg + "--purge paddock").OK()
	if got := root.Read(profile); strings.TrimSpace(got) != "# edited" {
		t.Errorf("the administrator's profile became %q", got)
	}
}
