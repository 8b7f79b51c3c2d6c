package broker

import (
	"errors"
	"path"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/internal/abspath"
	"github.com/paddock-sandbox/paddock/internal/gitpath"
	"github.com/paddock-sandbox/paddock/runtime/internal/wire"
)

// Git takes config and hooks from any folder that has the right names in it, so no list of paths can
// cover them. The broker looks at the folder whenever one of those files changes, and at those files
// whenever a change would make their folder a git folder.

// outlook is the file tree as a call would leave it. Nothing vanishes in it, which can only guard more.
type outlook struct {
	// added is a name that the call makes. If that is by a move, moved is where it comes from.
	added, moved string
	// err is the first look that failed. A sandbox can cause that, so the call must then fail too.
	err error
}

func (o *outlook) exists(p string) bool {
	if strings.EqualFold(p, o.added) || o.onDisk(p) {
		return true
	}
	return o.moved != "" && abspath.Within(o.added, p) && o.onDisk(o.moved+p[len(o.added):])
}

func (o *outlook) onDisk(p string) bool {
	var st unix.Statx_t
	err := statAt(unix.AT_FDCWD, p, &st)
	if err != nil && !absent(err) && o.err == nil {
		o.err = err
	}
	return err == nil
}

func absent(err error) bool { return errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENOTDIR) }

func (o *outlook) isGitFolder(dir string) bool { return gitpath.IsFolder(dir, o.exists) }

func (o *outlook) roleOf(p string, k kind) (gitpath.Role, string) {
	role, folder := gitpath.RoleOf(p, o.isGitFolder)
	switch {
	case role != gitpath.None || k == kindFolder:
	case gitpath.IsDotGit(p):
		role = gitpath.Pointer
	case k == kindSymlink:
		if folder = gitpath.StoreOf(p, o.isGitFolder); folder != "" {
			role = gitpath.StoreLink
		}
	}
	return role, folder
}

// awakened returns what git would begin to obey in e's folder once e is there. The lock on such an
// entry covers its whole folder, so none of that can change meanwhile.
func (r *request) awakened(e *Entry, after *outlook) ([]offer, error) {
	dir, now := path.Dir(e.Path), &outlook{}
	if !gitpath.IsMarker(e.Name) || gitpath.IsDotGit(dir) || !r.whole.JudgesContent(dir) {
		return nil, nil
	}
	if becomes := after.isGitFolder(dir) && !now.isGitFolder(dir); !becomes || now.err != nil || after.err != nil {
		return nil, errors.Join(now.err, after.err)
	}
	var found offers
	var visit func(p string) error
	visit = func(p string) error {
		defer r.closeFrom(len(r.opened))
		n, err := r.nodeByPath(p)
		if absent(err) || errors.Is(err, unix.ELOOP) || p == e.Path {
			return nil
		}
		if err != nil {
			return err
		}
		if n.is(unix.S_IFDIR) {
			return eachEntry(n.fd, ".", func(_ int, name string, _ kind) error { return visit(join(p, name)) })
		}
		g, err := r.guardOf(p, kindOf(&n.stat), after)
		if g == nil || g.role == gitpath.None {
			return err
		}
		held, modified, err := r.contentOf(n)
		if err == nil {
			o := g.offer(p, wire.Content{}, held)
			o.Awakens, o.exposed, o.modified = true, p, modified
			err = found.add(o)
		}
		if err != nil {
			return r.cannotJudge(g.refusal("write", p), err, e.dir.fd)
		}
		return nil
	}
	for _, name := range gitpath.Controls {
		if err := visit(join(dir, name)); err != nil {
			return nil, err
		}
	}
	return found.list, nil
}
