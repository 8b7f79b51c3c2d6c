package host

import (
	"os"
	"slices"
	"strings"
	"testing"
)

func TestEachRefusalOfNamespacesHasItsRemedy(t *testing.T) {
	for _, c := range []struct{ file, content, want string }{
		{"/proc/sys/user/max_user_namespaces", "0", "user.max_user_namespaces="},
		{"/proc/sys/kernel/unprivileged_userns_clone", "0", "unprivileged_userns_clone=1"},
		{"/proc/sys/kernel/apparmor_restrict_unprivileged_userns", "1", "apparmor_parser -r"},
		{"/proc/self/status", "Seccomp:\t2", "seccomp profile"},
		{"", "", "allow user namespaces"},
	} {
		cause, remedy := explainNamespaces("refused", func(path string) string { return map[string]string{c.file: c.content}[path] })
		if cause == "" || !strings.Contains(remedy, c.want) {
			t.Errorf("%s: %q, %q", c.file, cause, remedy)
		}
	}
}

func TestClosedFilesAreSecrets(t *testing.T) {
	dir := t.TempDir()
	for _, err := range []error{
		os.Mkdir(dir+"/open", 0o755), os.Chmod(dir+"/open", 0o755), os.Mkdir(dir+"/closed", 0o700), os.WriteFile(dir+"/open/key", nil, 0o600),
		os.WriteFile(dir+"/open/public", nil, 0o644), os.Chmod(dir+"/open/public", 0o644), os.Symlink("open/key", dir+"/link"),
	} {
		if err != nil {
			t.Fatal(err)
		}
	}
	if got := slices.Sorted(slices.Values(closedBelow(dir, 2))); !slices.Equal(got, []string{dir + "/closed", dir + "/open/key"}) {
		t.Fatal(got)
	}
}
