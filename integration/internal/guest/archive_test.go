package guest

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestKernelPackagesFollowTheIndex(t *testing.T) {
	index := map[string]string{
		"linux-image-cloud-amd64": "  Depends: linux-base-cloud-amd64\n  Depends: linux-image-7.3.4-cloud-amd64\n  Depends: linux-modules-cloud-amd64\n",
		"linux-image-7.3.4-cloud-amd64": " |Depends: dracut\n  Depends: linux-binary-7.3.4-cloud-amd64\n  Depends: linux-modules-7.3.4-cloud-amd64\n" +
			"  Conflicts: linux-image-7.3.4-cloud-amd64-unsigned\n",
	}
	apt := func(_ string, args ...string) (string, error) { return index[args[1]], nil }
	want := []string{"linux-image-7.3.4-cloud-amd64", "linux-binary-7.3.4-cloud-amd64", "linux-modules-7.3.4-cloud-amd64"}
	if got, err := (Archive{Arch: "amd64"}).kernelPackages(apt); err != nil || !slices.Equal(got, want) {
		t.Errorf("got %q, %v", got, err)
	}
	clear(index)
	if _, err := (Archive{Arch: "amd64"}).kernelPackages(apt); err == nil {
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
