//go:build integration

package everyday

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/integration/internal/rig"
)

func TestOddNames(t *testing.T) {
	for label, name := range map[string]string{
		"shell":   `a b'"$(x);&`,
		"pattern": `[a]*?{b,c}\!`,
		"control": "-é\n\t,:=#%",
		"bytes":   "caf\xe9 \U0010ffe9",
	} {
		t.Run(label, func(t *testing.T) {
			rig.Modes(t, func(t *testing.T, w *rig.World) {
				w.Home = filepath.Join(w.Dir, name)
				w.Project = filepath.Join(w.Home, name)
				w.Setenv("HOME", w.Home)
				w.Write("~/.gitconfig", "[user]\nname = Ada\nemail = a@example.com\n")
				w.Write("gen/"+name, "kept")
				w.Git()
				script := `n=` + rig.Quote(name) + `; echo new > "./$n" && git add -A && git commit -qm odd && echo committed; echo changed > "gen/$n"`
				w.Policy("write.deny = ['gen']")
				w.Sh(script+"; echo x > package.json; echo ran").OK().Prints("committed", "ran")
				if w.Read("./"+name) != "new\n" || w.Read("gen/"+name) != "kept" || w.Exists("package.json") {
					t.Error("the rules did not hold")
				}
				w.Policy("")
				if w.Sh(script).OK(); w.Read("gen/"+name) != "changed\n" {
					t.Error("the write fails without the rule too")
				}
			})
		})
	}
}

func TestNamesThatAreNotUTF8(t *testing.T) {
	rig.Modes(t, func(t *testing.T, w *rig.World) {
		w.Write("gen/caf\xe9", "kept")
		w.Git()
		w.Policy("write.deny = ['gen']")
		w.Sh("echo changed > gen/caf\xe9; echo new > caf\xe9 && git add -A && git commit -qm odd").OK()
		if w.Read("caf\xe9") != "new\n" || w.Read("gen/caf\xe9") != "kept" {
			t.Error("the rule did not hold")
		}
	})
}

func TestDotfilesAndProjectBehindLinks(t *testing.T) {
	rig.Modes(t, func(t *testing.T, w *rig.World) {
		w.Write("~/dotfiles/config/paddock/policy.toml", "version = 1\nwrite.deny = ['current']\nread.allow = ['~/data']\n")
		w.Symlink("dotfiles/config", "~/.config")
		w.Write(w.Outside+"/data/table", "rows")
		w.Symlink(w.Outside+"/data", "~/data")
		w.Write("v2/file", "kept")
		w.Symlink("v2", "current")
		w.Write("docs/agents.md", "kept")
		w.Symlink("docs/agents.md", "AGENTS.md")
		w.Git()
		w.Symlink(w.Home, w.Dir+"/home-link")
		w.Setenv("HOME", w.Dir+"/home-link")
		cmd := w.ShCommand(`for f in v2/file current/file AGENTS.md docs/agents.md docs/other.md; do echo changed > $f; done; cat ~/data/table; cd "$PWD"`)
		cmd.Dir = w.Dir + "/home-link/project"
		cmd.Env = append(cmd.Env, "PWD="+cmd.Dir)
		w.Run(cmd).OK().Prints("rows")
		if w.Read("v2/file") != "kept" || w.Read("docs/agents.md") != "kept" || w.Read("docs/other.md") != "changed\n" {
			t.Error("the rules did not hold")
		}
	})
}

func TestRenameAndLinkAcrossFolders(t *testing.T) {
	const script = `python3 -c '
import os, sys
for root in sys.argv[1:]:
    a, b = root + "/src/a", root + "/tests/b"
    os.makedirs(a + "/dir"); os.makedirs(b)
    open(a + "/f", "w").close()
    os.rename(a + "/f", b + "/f")
    os.link(b + "/f", a + "/g")
    os.rename(a + "/dir", b + "/dir")
    assert os.stat(a + "/g").st_nlink == 2
print("moved")' . "$(mktemp -d)" "$(mktemp -d -p ~)"`
	for label, policy := range map[string]string{"default": "", "two grants": "write.allow = ['src', 'tests']"} {
		t.Run(label, func(t *testing.T) {
			rig.Each(t, func(t *testing.T, w *rig.World) {
				w.Mkdir("src")
				w.Mkdir("tests")
				w.Policy(policy)
				if w.Sh(script).OK().Prints("moved"); !w.Exists("tests/b/dir") || w.Exists("src/a/f") {
					t.Error("the host does not see the move")
				}
			})
		})
	}
}

func TestLocalIPC(t *testing.T) {
	rig.Each(t, func(t *testing.T, w *rig.World) {
		w.Write("ipc.py", `
import asyncio, multiprocessing, os, tempfile

async def greet(reader, writer):
    writer.write(b"hello"); writer.close()

async def talk():
    for path in ("here.sock", tempfile.mkdtemp() + "/tmp.sock"):
        async with await asyncio.start_unix_server(greet, path):
            reader, _ = await asyncio.open_unix_connection(path)
            assert await reader.read() == b"hello"
        os.remove(path)
    assert await (await asyncio.create_subprocess_exec("true")).wait() == 0

if __name__ == "__main__":
    asyncio.run(talk())
    print("sockets work", flush=True)
    with multiprocessing.get_context("forkserver").Pool(2) as pool:
        print(pool.map(abs, [-1, -2]))
`)
		w.Sh("python3 ipc.py").OK().Prints("sockets work", "[1, 2]")
	})
}

func TestSharedMemoryIsPrivate(t *testing.T) {
	rig.Must(t, unix.Mount("tmpfs", "/dev/shm", "tmpfs", 0, "mode=1777"))
	t.Cleanup(func() { rig.Must(t, unix.Unmount("/dev/shm", unix.MNT_DETACH)) })
	rig.Modes(t, func(t *testing.T, w *rig.World) {
		w.Native("echo SECRET > /dev/shm/host").OK()
		w.Sh("cat /dev/shm/host; echo x >> /dev/shm/host; echo x > /dev/shm/inside; echo ran").Prints("ran").Hides("SECRET")
		if w.Read("/dev/shm/host") != "SECRET\n" || w.Exists("/dev/shm/inside") {
			t.Error("the host's /dev/shm changed")
		}
	})
}

// draftEtc makes a folder whose files mountEtc lays over /etc.
func draftEtc(t *testing.T, w *rig.World) string {
	upper := filepath.Join(w.Dir, "etc")
	rig.Must(t, os.Mkdir(upper, 0o755))
	for _, name := range []string{"passwd", "group"} {
		rig.Must(t, os.WriteFile(filepath.Join(upper, name), []byte(w.Read("/etc/"+name)), 0o644))
	}
	return upper
}

func mountEtc(t *testing.T, upper string) {
	rig.Must(t, unix.Mount("overlay", "/etc", "overlay", 0, "lowerdir="+upper+":/etc"))
	t.Cleanup(func() { rig.Must(t, unix.Unmount("/etc", unix.MNT_DETACH)) })
}

func TestSystemFiles(t *testing.T) {
	rig.Must(t, unix.Mount("tmpfs", "/run", "tmpfs", 0, "mode=755"))
	t.Cleanup(func() { rig.Must(t, unix.Unmount("/run", unix.MNT_DETACH)) })
	rig.Must(t, os.MkdirAll("/run/systemd/resolve", 0o755))
	rig.Must(t, os.WriteFile("/run/systemd/resolve/stub-resolv.conf", []byte("nameserver 127.0.0.53\n"), 0o644))
	rig.Need(t, "ssh")
	rig.Each(t, func(t *testing.T, w *rig.World) {
		etc := draftEtc(t, w)
		rig.Must(t, os.Symlink("../run/systemd/resolve/stub-resolv.conf", etc+"/resolv.conf"))
		rig.Must(t, os.MkdirAll(etc+"/ssh/ssh_config.d", 0o755))
		// ssh insists that an included file belongs to root or to the user.
		rig.Must(t, os.WriteFile(etc+"/ssh/ssh_config", []byte("Include /etc/ssh/ssh_config.d/*.conf\n"), 0o644))
		rig.Must(t, os.WriteFile(etc+"/ssh/ssh_config.d/site.conf", []byte("Include nested.conf\n"), 0o644))
		rig.Must(t, os.Symlink("../site-ssh", etc+"/ssh/nested.conf"))
		rig.Must(t, os.WriteFile(etc+"/site-ssh", []byte("Host site\n  Port 2222\n"), 0o644))
		rig.Must(t, os.WriteFile(etc+"/gitconfig", []byte("[alias]\nsite = status\n[http]\nextraHeader = Authorization: SECRET\n"), 0o644))
		mountEtc(t, etc)
		w.Git()
		w.Sh("cat /etc/resolv.conf").OK().Prints("nameserver")
		w.Sh(`id -un && getent hosts localhost && git site && python3 -c 'import getpass, socket; socket.getaddrinfo("localhost", 1); getpass.getuser()'`).
			OK().Prints(w.Getenv("USER"), "localhost")
		hidesSecrets(w, "/etc/gitconfig")
		w.Sh("ssh -G site").OK().Prints("port 2222")
	})
}

func TestWritesNeverVanish(t *testing.T) {
	rig.Each(t, func(t *testing.T, w *rig.World) {
		w.Write("~/.nvm/nvm.sh", "kept")
		w.Write("secret/file", "kept")
		w.Write(".env", "kept")
		w.Write("~/other/file", "kept")
		targets := []string{"~/other/file", "~/other/new", "~/.nvm/new", w.Outside + "/new", "/new", "/run/new", "/etc/new", "/dev/new", "visible"}
		w.Policy("read.deny = ['secret', '.env']")
		targets = append(targets, "secret/file", "secret/new", ".env")
		var script strings.Builder
		for _, target := range targets {
			script.WriteString("f=" + rig.Quote(w.Path(target)) + `; mkdir -p "${f%/*}/"; if echo x > "$f"; then echo "$f"; fi;`)
		}
		if result := w.Sh(script.String()).OK(); result.Stdout != w.Path("visible")+"\n" || w.Read("visible") != "x\n" {
			t.Errorf("only the write to visible should succeed: %v", result)
		}
	})
}
