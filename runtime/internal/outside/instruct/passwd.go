package instruct

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/paddock-sandbox/paddock/internal/abspath"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/draft"
	"github.com/paddock-sandbox/paddock/runtime/internal/wire"
)

const passwdFile = "/etc/passwd"

// listUser returns a mount that adds the user to /etc/passwd, if only a directory service such as
// sssd or systemd-homed knows them. Its socket is hidden inside, and ssh will not run without a name.
func listUser(d *draft.Draft) []wire.Mount {
	uid, name, shell := strconv.Itoa(os.Geteuid()), cmp.Or(d.Site.Env.Get("USER"), d.Site.Env.Get("LOGNAME")), cmp.Or(d.Site.Env.Get("SHELL"), "/bin/sh")
	content, err := os.ReadFile(passwdFile)
	if err != nil || name == "" || strings.ContainsAny(name+shell+d.Site.Dirs.Home, ":\n") {
		return nil
	}
	for line := range strings.Lines(string(content)) {
		if fields := strings.SplitN(line, ":", 4); len(fields) == 4 && (fields[0] == name || fields[2] == uid) {
			return nil
		}
	}
	content = fmt.Appendf(bytes.TrimRight(content, "\n"), "\n%s:x:%s:%d::%s:%s\n", name, uid, os.Getegid(), d.Site.Dirs.Home, shell)
	copied, path := filepath.Join(d.Layout.Run.Host, "passwd"), abspath.Real(passwdFile)
	if !abspath.Within("/etc", path) || os.WriteFile(copied, content, 0o400) != nil {
		return nil
	}
	return []wire.Mount{{Path: path, Source: copied}}
}
