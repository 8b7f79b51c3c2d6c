package probe

import (
	"testing"

	"golang.org/x/sys/unix"
)

func TestJudge(t *testing.T) {
	file := Sight{Exists: true, Dev: 1, Ino: 2}
	with := func(access unix.Errno) Sight { return Sight{Exists: true, Dev: 1, Ino: 2, Access: access} }
	for name, c := range map[string]struct {
		host   Sight
		inside Attempt
		want   string
	}{
		"worked":               {file, Attempt{Sight: file}, Writable},
		"Landlock or broker":   {file, Attempt{file, unix.EACCES}, Denied},
		"read-only inside":     {file, Attempt{with(unix.EROFS), unix.EROFS}, Denied},
		"hidden":               {file, Attempt{Sight{Missing: unix.ENOENT}, unix.ENOENT}, Denied},
		"shadowed":             {file, Attempt{Sight: Sight{Exists: true, Dev: 9, Ino: 2}}, Denied},
		"read-only on host":    {with(unix.EROFS), Attempt{with(unix.EROFS), unix.EROFS}, Unknown},
		"permission bits":      {with(unix.EACCES), Attempt{with(unix.EACCES), unix.EACCES}, Unknown},
		"root without its cap": {file, Attempt{with(unix.EACCES), unix.EACCES}, Unknown},
		"missing folder":       {Sight{Missing: unix.ENOENT}, Attempt{Sight{Missing: unix.ENOENT}, unix.ENOENT}, Unknown},
		"disk full":            {file, Attempt{file, unix.ENOSPC}, Unknown},
	} {
		if got, detail := Judge(c.host, c.inside); got != c.want || detail == "" {
			t.Errorf("%s: %s (%s), want %s", name, got, detail, c.want)
		}
	}
}
