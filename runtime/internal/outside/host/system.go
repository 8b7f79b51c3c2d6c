package host

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/internal/abspath"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/view"
	"github.com/paddock-sandbox/paddock/runtime/internal/wire"
)

// systemNames is what every sandbox may read. /var and /run hold the host's data
// and sockets, so only the entries that ordinary tools consult are here. The
// names under /etc are often links into those two.
func systemNames() []string {
	return []string{
		"/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/etc", "/opt", "/nix", "/gnu", "/snap", "/sys", "/proc",
		"/run/current-system", "/var/lib/dpkg", "/var/lib/rpm", "/var/lib/ca-certificates", "/var/cache/fontconfig",
		"/etc/resolv.conf", "/etc/hosts", "/etc/localtime",
	}
}

// System returns the system's real folders, and the links that give them their usual names.
// A HOME that lies in one, such as /opt/app, is left out.
func System(home string) (paths []string, links []wire.Mount) {
	var holes []string
	// System accounts have homes such as /usr/sbin, which are nobody's.
	if parent := filepath.Dir(home); parent != "/" && parent != "/usr" {
		holes = []string{home}
	}
	for _, name := range systemNames() {
		real, way := view.Trace(name)
		links = append(links, way...)
		if real == "" || abspath.WithinAny(paths, real) {
			continue
		}
		trees, inner := view.Split(real, holes, view.ListHost)
		paths, links = append(paths, trees...), append(links, inner...)
	}
	return paths, links
}

// Secrets lists the system's files that are closed to other users. Root owns
// them, and so could read them even without capabilities. An ordinary user's
// sandbox can read no more of the system than that user.
func Secrets() []string {
	if os.Geteuid() != 0 {
		return nil
	}
	const everything = 64
	// Programs in /opt keep their settings near the top, and can be too large to walk.
	return slices.Concat(closedBelow("/etc", everything), closedBelow("/usr/local/etc", everything), closedBelow("/opt", 3))
}

// Spare takes the project out of the secrets: its files are the command's to work on.
// Of a closed folder on the way to it, everything else stays closed.
func Spare(project string, secrets []string, list view.Lister) []string {
	// Whoever works in /etc itself has not asked for /etc/shadow.
	if slices.Contains(systemNames(), project) {
		return secrets
	}
	return view.Around(secrets, []string{project}, list)
}

func closedBelow(dir string, depth int) (closed []string) {
	fd, err := unix.Open(dir, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil
	}
	folder := os.NewFile(uintptr(fd), dir)
	defer folder.Close()
	entries, _ := folder.ReadDir(-1)
	for _, entry := range entries {
		// Lock files come and go with every edit of /etc/passwd, and hold nothing.
		var stat unix.Stat_t
		if entry.Type() == fs.ModeSymlink || strings.HasSuffix(entry.Name(), ".lock") ||
			unix.Fstatat(fd, entry.Name(), &stat, unix.AT_SYMLINK_NOFOLLOW) != nil {
			continue
		}
		switch {
		case entry.IsDir() && stat.Mode&unix.S_IXOTH == 0, !entry.IsDir() && stat.Mode&unix.S_IROTH == 0:
			closed = append(closed, dir+"/"+entry.Name())
		case entry.IsDir() && depth > 1:
			closed = append(closed, closedBelow(dir+"/"+entry.Name(), depth-1)...)
		}
	}
	return closed
}
