package main

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/paddock-sandbox/paddock/integration/matrix/internal/machine"
)

// The guests prove their files, so a table that matches the files is the one that `make matrix` prints.
func TestDocsHoldTheTables(t *testing.T) {
	page, err := os.ReadFile("../../docs/kernels.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, folder := range []string{"guests", "boxes"} {
		machines, err := machine.LoadAll(folder)
		if err != nil {
			t.Fatal(err)
		}
		if table := machine.Table(machines); !strings.Contains(string(page), "\n\n"+table+"\n") {
			t.Errorf("docs/kernels.md needs this table of the %s:\n%s", folder, table)
		}
	}
}

func TestOnlyTheResultLinePasses(t *testing.T) {
	if err := verdict("PASS\n" + machine.Passed + "\n"); err != nil {
		t.Error(err)
	}
	for _, printed := range []string{"", "PASS\n", "echo " + machine.Passed + "\n", machine.Passed + "\nlimits: exit status 1\n"} {
		if verdict(printed) == nil {
			t.Errorf("%q passes", printed)
		}
	}
}

func TestKernelPackagesFollowTheIndex(t *testing.T) {
	index := map[string]string{
		"linux-image-cloud-amd64": "  Depends: linux-base-cloud-amd64\n  Depends: linux-image-7.3.4-cloud-amd64\n  Depends: linux-modules-cloud-amd64\n",
		"linux-image-7.3.4-cloud-amd64": " |Depends: dracut\n  Depends: linux-binary-7.3.4-cloud-amd64\n  Depends: linux-modules-7.3.4-cloud-amd64\n" +
			"  Conflicts: linux-image-7.3.4-cloud-amd64-unsigned\n",
	}
	apt := func(_ string, args ...string) (string, error) { return index[args[1]], nil }
	want := []string{"linux-image-7.3.4-cloud-amd64", "linux-binary-7.3.4-cloud-amd64", "linux-modules-7.3.4-cloud-amd64"}
	if got, err := (archive{arch: "amd64"}).kernelPackages(apt); err != nil || !slices.Equal(got, want) {
		t.Errorf("got %q, %v", got, err)
	}
	clear(index)
	if _, err := (archive{arch: "amd64"}).kernelPackages(apt); err == nil {
		t.Error("an index without a kernel passes")
	}
}

func TestAHostWithoutDebiansAptIsToldWhatToSet(t *testing.T) {
	dir := t.TempDir()
	keyring := filepath.Join(dir, "keys.gpg")
	t.Setenv("PATH", dir)
	t.Setenv("DEBIAN_KEYRING", keyring)
	t.Setenv("DEBIAN_MIRROR", "")
	if _, err := debianSource(t.Context()); err == nil || !strings.Contains(err.Error(), "set DEBIAN_KEYRING") {
		t.Errorf("without keys: %v", err)
	}
	if err := os.WriteFile(keyring, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := debianSource(t.Context()); err == nil || !strings.Contains(err.Error(), "set DEBIAN_MIRROR") {
		t.Errorf("without a mirror: %v", err)
	}
	t.Setenv("DEBIAN_MIRROR", "file:/mirror")
	if source, err := debianSource(t.Context()); err != nil || !strings.HasSuffix(source, "signed-by="+keyring+"] file:/mirror") {
		t.Errorf("with both: %q, %v", source, err)
	}
}
