package content

import (
	"strings"
	"testing"
)

var secretLines = []string{
	"url = https://me:hunter2@h.example/r", "url = https://hunter2@h.example/r", `url = "http://me:p@hunter2@h.example/r"`,
	"url = https://h.example/r?private_token=hunter2", "url = ssh://me:hunter2@h.example/r", "# url = https://me:hunter2@h.example/r",
	"url = https://me:hun\\\nter2@h.example/r", "extraHeader = AUTHORIZATION: basic hunter2", "extraheader = X: \\\r\n hunter2", ";extraheader=hunter2",
	"[http] extraheader = hunter2", `[url "https://me:hunter2@h.example/"]`, "proxy = me:hunter2@proxy.example:8080", "smtpPass = hunter2",
	`helper = "!f() { echo password=hunter2; }; f"`, "oauth-token = hunter2",
}

func TestCredentialsAreHiddenAndPutBack(t *testing.T) {
	for _, line := range secretLines {
		for _, end := range []string{"\n", "\r\n", ""} {
			config := "\ufeff[core]\n\tbare = false\n[a]\n\t" + line + end
			shown := WithoutCredentials(config)
			if strings.Contains(shown, "ter2") || !strings.HasPrefix(shown, "\ufeff[core]\n\tbare = false\n[a]\n") {
				t.Errorf("%q is shown as %q", line, shown)
			}
			const added = "\n[user]\n\tname = x\n"
			if got := WithCredentials(shown+added, config); got != config+added {
				t.Errorf("an edit of %q gives %q", config, got)
			}
		}
	}
}

func TestOrdinarySettingsAreNoCredentials(t *testing.T) {
	const config = `[remote "origin"]
	url = git@h.example:acme/app.git
	url = ssh://git@h.example/acme/app.git
	url = https://alice@h.example/team/app.git
	url = https://Acme-1@h.example/Acme-1/app/_git/app
	url = https://h.example/@scope/x?ref=main
[credential]
	helper = "!f() { echo password=$TOKEN; }; f"
[user]
	email = a@example.com
	signingkey = ABCDEF
[branch "fix-token"]
	merge = refs/heads/fix-token
[http]
	extraheader =
	sslCertPasswordProtected = true
`
	if shown := WithoutCredentials(config); shown != config {
		t.Errorf("shown as:\n%s", shown)
	}
}

func TestACredentialGoesBackOnlyToItsPlace(t *testing.T) {
	const config = "[http]\n\textraheader = hunter2\n[remote \"o\"]\n\turl = https://me:hunter2@h.example/r\n"
	lines := strings.SplitAfter(WithoutCredentials(config), "\n")
	for _, edited := range []string{
		"[color]\n" + lines[1] + lines[3],
		lines[2] + "\turl = https://other.example/r\n",
		lines[2] + "\tname = \\\n" + lines[3],
	} {
		if got := WithCredentials(edited, config); got != edited {
			t.Errorf("%q became %q", edited, got)
		}
	}
}

func FuzzCredentials(f *testing.F) {
	for _, line := range secretLines {
		f.Add("[a]\n" + line + "\n")
	}
	f.Fuzz(func(t *testing.T, config string) {
		shown := WithoutCredentials(config)
		// A hidden line may end in a backslash, where no file that git can read does.
		if back := WithCredentials(shown, config); back != config && !strings.Contains(config, `\`) {
			t.Errorf("%q is shown as %q and comes back as %q", config, shown, back)
		}
	})
}
