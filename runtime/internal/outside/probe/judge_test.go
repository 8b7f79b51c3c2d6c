package probe

import (
	"testing"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/runtime/internal/wire"
)

func TestJudge(t *testing.T) {
	file := wire.Sight{Exists: true, Dev: 1, Ino: 2}
	with := func(access unix.Errno) wire.Sight { return wire.Sight{Exists: true, Dev: 1, Ino: 2, Access: access} }
	for name, c := range map[string]struct {
		host   wire.Sight
		inside wire.Attempt
		want   string
	}{
		"worked":               {file, wire.Attempt{Sight: file}, Writable},
		"Landlock or broker":   {file, wire.Attempt{Sight: file, Write: unix.EACCES}, Denied},
		"read-only inside":     {file, wire.Attempt{Sight: with(unix.EROFS), Write: unix.EROFS}, Denied},
		"hidden":               {file, wire.Attempt{Sight: wire.Sight{Missing: unix.ENOENT}, Write: unix.ENOENT}, Denied},
		"shadowed":             {file, wire.Attempt{Sight: wire.Sight{Exists: true, Dev: 9, Ino: 2}}, Denied},
		"read-only on host":    {with(unix.EROFS), wire.Attempt{Sight: with(unix.EROFS), Write: unix.EROFS}, Unknown},
		"permission bits":      {with(unix.EACCES), wire.Attempt{Sight: with(unix.EACCES), Write: unix.EACCES}, Unknown},
		"root without its cap": {file, wire.Attempt{Sight: with(unix.EACCES), Write: unix.EACCES}, Unknown},
		"missing folder":       {wire.Sight{Missing: unix.ENOENT}, wire.Attempt{Sight: wire.Sight{Missing: unix.ENOENT}, Write: unix.ENOENT}, Unknown},
		"disk full":            {file, wire.Attempt{Sight: file, Write: unix.ENOSPC}, Unknown},
	} {
		if got, detail := Judge(c.host, c.inside); got != c.want || detail == "" {
			t.Errorf("%s: %s (%s), want %s", name, got, detail, c.want)
		}
	}
}
