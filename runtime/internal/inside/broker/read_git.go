package broker

import (
	"errors"
	"io"
	"os"
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/internal/secrets"
	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/policy/content"
	"github.com/paddock-sandbox/paddock/runtime/internal/wire"
)

// Git stops at the first file that it cannot open. So it is told to leave hidden files alone, in copies
// of its own files: an untracked one is ignored, and a tracked one is assumed to be unchanged. Any
// program can call itself git, and learns nothing by that. The files on disk stay as they are.

const maxIndexBytes = 256 << 20

// show answers an open with a file in memory, which has the times of the real one if there is one.
func (r *request) show(data []byte, real *node, o openArgs) error {
	fd, err := unix.MemfdCreate("paddock-view", unix.MFD_CLOEXEC)
	if err != nil {
		return err
	}
	memory := os.NewFile(uintptr(fd), "view")
	defer memory.Close()
	if _, err := memory.Write(data); err != nil {
		return err
	}
	var st unix.Stat_t
	if real != nil && unix.Fstat(real.fd, &st) == nil {
		if err := errors.Join(unix.Fchmod(fd, st.Mode&0o666|unix.S_IRUSR), unix.UtimesNano(procPath(fd), []unix.Timespec{st.Atim, st.Mtim})); err != nil {
			return err
		}
	}
	return r.give(o)(r.reopen(fd, unix.O_RDONLY))
}

func (r *request) readAll(n *node, limit int64) ([]byte, error) {
	fd, err := r.reopen(n.fd, unix.O_RDONLY|unix.O_NONBLOCK)
	if err != nil {
		return nil, err
	}
	file := os.NewFile(uintptr(fd), n.path)
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, limit+1))
	if int64(len(data)) > limit {
		return nil, unix.EFBIG
	}
	return data, err
}

// showGitFile serves a config without its credentials, to every program, and an index to git.
func (r *request) showGitFile(n *node, o openArgs) (shown bool, err error) {
	switch {
	case r.plan.Redacts(n.path), r.mayQuoteURLs(n.path):
		data, err := r.readAll(n, maxIndexBytes)
		if err != nil {
			return false, err
		}
		if r.plan.Redacts(n.path) {
			return true, r.show(r.asShown(n.path, wire.Content{Data: data}).Data, n, o)
		}
		if view := content.WithoutURLSecrets(string(data)); view != string(data) {
			return true, r.show([]byte(view), n, o)
		}
	case path.Base(n.path) == "index" && r.callerIsGit():
		if view := r.indexView(n); view != nil {
			return true, r.show(view, n, o)
		}
	}
	return false, nil
}

// mayQuoteURLs is for the logs beside a config with credentials, where `git pull URL` leaves its arguments.
func (r *request) mayQuoteURLs(p string) bool {
	folder, _, inLogs := strings.Cut(p, "/logs/")
	return inLogs && r.plan.Redacts(folder+"/config")
}

// asShown is a protected file's content as the sandbox knows it.
func (r *request) asShown(p string, held wire.Content) wire.Content {
	switch {
	case !r.plan.Redacts(p):
	case secrets.IsServerFile(p):
		held.Data, _ = secrets.WithoutServers(p, held.Data)
	default:
		held.Data = []byte(content.WithoutCredentials(string(held.Data)))
	}
	return held
}

// asMeant is what an edit of asShown's content comes to.
func (r *request) asMeant(p string, held, edited wire.Content) wire.Content {
	switch {
	case !r.plan.Redacts(p):
	case secrets.IsServerFile(p):
		edited.Data = secrets.WithServers(p, held.Data, edited.Data)
	default:
		edited.Data = []byte(content.WithCredentials(string(edited.Data), string(held.Data)))
	}
	return edited
}

func (r *request) callerIsGit() bool {
	return (len(r.judged) > 0 || r.redactsSettings()) && r.call.Program() == "git"
}

func (r *request) redactsSettings() bool {
	return slices.ContainsFunc(r.plan.Redacted, secrets.IsServerFile)
}

// closedToGit is wider than hidden: what a rule names stays out of commits, also where the run may read it.
func (r *request) closedToGit(p string) bool {
	return r.hiddenIf(p, func(string) bool { return false }) != nil || r.plan.Redacts(p) && secrets.IsServerFile(p)
}

// showIgnores adds a folder's hidden entries to its .gitignore. Git follows no link when it reads
// that for its patterns, and does when it reads it as a file of the project.
func (r *request) showIgnores(l lookup, name string, o openArgs) (shown bool, err error) {
	if name != ".gitignore" || !o.has(unix.O_NOFOLLOW) || !r.callerIsGit() {
		return false, nil
	}
	e, err := r.entryOf(l)
	if err != nil || r.locate(e.dir) != nil || e.dir.foreign || !r.plan.DeniedBelow(policy.Read, e.dir.path) && len(r.masks) == 0 && !r.redactsSettings() {
		return false, nil //nolint:nilerr // The open itself meets the error.
	}
	e.Path = join(e.dir.path, e.Name)
	patterns := r.ignorePatterns(e.dir)
	if patterns == "" {
		return false, nil
	}
	var own []byte
	if _, _, err := e.File(); err == nil && e.file.is(unix.S_IFREG) && r.hidden(e.file) == nil {
		if own, err = r.readAll(e.file, wire.MaxContent); err != nil {
			return false, err
		}
	}
	return true, r.show(append(own, patterns...), nil, o)
}

func (r *request) ignorePatterns(dir *node) string {
	if r.hiddenName(dir.path) != nil && !r.listable(dir) {
		return ""
	}
	escape := strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, " ", `\ `, "\n", "?", "\r", "?")
	var patterns strings.Builder
	_ = eachEntry(dir.fd, ".", func(fd int, name string, k kind) error { // git cannot list it either
		n := &node{fd: -1, path: join(dir.path, name)}
		closed := r.closedToGit(n.path) && (k != kindFolder || r.masks[n.path] == n.path || !r.plan.ReadableBelow(n.path))
		if !closed && k == kindFile && statAt(fd, name, &n.stat) == nil && n.stat.Nlink > 1 {
			defer r.closeFrom(len(r.opened))
			if n.fd, _ = r.keep(openHandle(fd, name, unix.O_NOFOLLOW, 0)); n.fd >= 0 {
				closed = r.hiddenByOtherName(n) != nil
			}
		}
		if closed {
			patterns.WriteString("\n/" + escape.Replace(name) + "\n")
		}
		return nil
	})
	return patterns.String()
}

// indexView returns nil where the real index will do. Git works at the top of the work tree.
func (r *request) indexView(n *node) []byte {
	top, err := r.call.ReadlinkProc("cwd")
	if err != nil {
		return nil
	}
	index, err := r.readAll(n, maxIndexBytes)
	if err != nil {
		return nil
	}
	return content.AssumeUnchanged(index, func(e content.IndexEntry) bool {
		var st unix.Stat_t
		if p := path.Join(top, e.Path); e.Assumed || e.Path == "" || !r.closedToGit(p) || unix.Lstat(p, &st) != nil {
			return e.Assumed
		}
		// A stash ends in a reset, which would drop the edit that it did not save.
		edited := uint32(st.Size) != e.Size && e.Size != 0 || uint32(st.Mtim.Sec) != e.Seconds || uint32(st.Mtim.Nsec) != e.Nanoseconds
		return !edited || !slices.Contains(slices.Concat(r.writer().Args, r.writer().ParentArgs), "stash")
	})
}

func (r *request) withIndexRestored(from, to *Entry, move func() error) error {
	if err := r.restoreIndex(from, to); err != nil {
		return err
	}
	return move()
}

// restoreIndex takes indexView's marks out of the index that git is about to put in place. Both entries must be held.
func (r *request) restoreIndex(from, to *Entry) error {
	if to.Name != "index" || from.Name != "index.lock" || !r.callerIsGit() {
		return nil
	}
	top, err := r.call.ReadlinkProc("cwd")
	if _, _, absent := from.File(); err != nil || absent != nil || !from.file.is(unix.S_IFREG) || from.file.stat.Nlink != 1 || r.hidden(from.file) != nil {
		return err
	}
	written, err := r.readAll(from.file, maxIndexBytes)
	if err != nil {
		return nil //nolint:nilerr // No view was made of one so large.
	}
	var theirs map[string]bool
	restored := content.AssumeUnchanged(written, func(e content.IndexEntry) bool {
		if !e.Assumed || !r.closedToGit(path.Join(top, e.Path)) {
			return e.Assumed
		}
		if theirs == nil {
			theirs = r.assumedIn(to)
		}
		return theirs[e.Path]
	})
	if restored == nil || r.closed(from.Path) != nil {
		return nil
	}
	fd, err := r.reopen(from.file.fd, unix.O_WRONLY)
	if err != nil {
		return err
	}
	file := os.NewFile(uintptr(fd), from.Path)
	_, err = file.Write(restored)
	return errors.Join(err, file.Close())
}

// assumedIn lists what the person has marked so themselves.
func (r *request) assumedIn(e *Entry) map[string]bool {
	assumed := map[string]bool{}
	if _, _, err := e.File(); err == nil && e.file.is(unix.S_IFREG) {
		index, _ := r.readAll(e.file, maxIndexBytes) // git starts afresh from one that it cannot read
		for _, entry := range content.IndexEntries(index) {
			assumed[entry.Path] = entry.Assumed
		}
	}
	return assumed
}
