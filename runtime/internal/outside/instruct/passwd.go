package instruct

import (
	"cmp"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/paddock-sandbox/paddock/internal/abspath"
	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/draft"
)

const passwdFile = "/etc/passwd"

// ownPasswd writes a copy of /etc/passwd in which the user has the sandbox's HOME, where Java and ssh
// look for it, and returns its path on the host. It returns "" if the host's file will do.
func ownPasswd(d *draft.Draft) string {
	content, err := os.ReadFile(passwdFile)
	if err != nil || !abspath.Within("/etc", abspath.Real(passwdFile)) || !d.Plan.Check(policy.Read, passwdFile).Permits() {
		return ""
	}
	env := d.Site.Env
	own := withUser(string(content), []string{cmp.Or(env.Get("USER"), env.Get("LOGNAME")), "x", strconv.Itoa(os.Geteuid()),
		strconv.Itoa(os.Getegid()), "", d.HomeVariable(), cmp.Or(env.Get("SHELL"), "/bin/sh")})
	copied := filepath.Join(d.Layout.Run.Host, "passwd")
	if own == string(content) || os.WriteFile(copied, []byte(own), 0o600) != nil {
		return ""
	}
	return copied
}

// withUser gives the user's line that HOME. It adds the line if only a directory service such as sssd
// knows them: its socket is hidden inside, and ssh will not run without a name.
func withUser(passwd string, user []string) string {
	const name, uid, home, fields = 0, 2, 5, 7
	if strings.ContainsAny(user[home], ":\n") {
		return passwd
	}
	lines := strings.Split(passwd, "\n")
	taken := user[name] == ""
	for i, line := range lines {
		entry := strings.Split(line, ":")
		if len(entry) == fields && entry[uid] == user[uid] {
			entry[home] = user[home]
			lines[i] = strings.Join(entry, ":")
			return strings.Join(lines, "\n")
		}
		taken = taken || entry[name] == user[name]
	}
	if taken || strings.ContainsAny(strings.Join(user, ""), ":\n") {
		return passwd
	}
	return strings.TrimRight(passwd, "\n") + "\n" + strings.Join(user, ":") + "\n"
}
