//go:build integration

package reads_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/integration/internal/rig"
)

func TestFilesThatAppearLaterAreDenied(t *testing.T) {
	layers(t, func(_ *testing.T, w *rig.World) {
		const person = "mkdir -p api keys && echo hunter2 | tee api/.env made/.env keys/a api/.env.swp >> scaffold/.env && echo open > api/.env.example"
		const first, then = "mkdir -p made scaffold; echo own > scaffold/.env; cat scaffold/.env", "cat api/.env made/.env scaffold/.env keys/a api/.env.swp api/.env.example"
		meanwhile(w, first, person, then).Prints(secret)

		w.Native("rm -r api made scaffold keys").OK()
		w.Policy(`read.deny = ["**/.env", "keys"]`)
		meanwhile(w, first, person, then).Prints("own\nopen\n").Says("api/.env: Permission denied").Hides(secret)
		w.Paddock("log").Prints("read", "api/.env", `read.deny "**/.env"`, "keys/a")
	})
}

func TestNoSaveByRenameIsEverRead(t *testing.T) {
	rig.Modes(t, func(_ *testing.T, w *rig.World) {
		w.Write(".env", secret)
		w.Policy(denyEnv)
		wait := w.Start(w.Command("run", "--", rig.Self(), "watch"))
		w.AwaitFile("up")
		for i := range 120 {
			// Some editors move the old file aside first.
			if i%2 == 0 {
				rig.Must(w.TB, os.Rename(w.Path(".env"), w.Path("old")))
			}
			w.Write("draft", secret)
			rig.Must(w.TB, os.Rename(w.Path("draft"), w.Path(".env")))
		}
		w.Write("go", "")
		wait().OK().Prints("read the other file").Hides(secret)
	})
}

// watch keeps opening a path while another thread turns that from a readable name into the denied one and back.
func watch([]string) error {
	if err := os.WriteFile("open", []byte("read the other file\n"), 0o644); err != nil {
		return err
	}
	var name [2]atomic.Uint32
	word := func(text string) uint32 { return *(*uint32)(unsafe.Pointer(unsafe.StringData(text))) }
	go func() {
		for open, denied := word("open"), word(".env"); ; {
			name[0].Store(open)
			name[0].Store(denied)
		}
	}()
	seen, cwd := map[string]bool{}, unix.AT_FDCWD
	for i := 0; i < 2000 || unix.Access("go", unix.F_OK) != nil; i++ {
		flags := [...]int{unix.O_RDONLY, unix.O_RDONLY | unix.O_CREAT, unix.O_RDWR, unix.O_RDONLY | unix.O_NOFOLLOW}[i%4]
		if fd, _, errno := unix.Syscall6(unix.SYS_OPENAT, uintptr(cwd), uintptr(unsafe.Pointer(&name)), uintptr(flags), 0o644, 0, 0); errno == 0 {
			content := make([]byte, 64)
			n, _ := unix.Read(int(fd), content)
			unix.Close(int(fd))
			seen[string(content[:max(n, 0)])] = true
		}
		if i == 100 {
			_ = os.WriteFile("up", nil, 0o644)
		}
	}
	fmt.Println(seen)
	return nil
}

func init() { rig.Workload("watch", watch) }

func TestSecondNamesAreDenied(t *testing.T) {
	rig.Modes(t, func(_ *testing.T, w *rig.World) {
		w.Write(".env", secret)
		w.Write("dotfiles/env", secret)
		w.Symlink("../dotfiles/env", "linked/.env")
		w.Native("ln .env hard; ln -s .env soft; echo twin > a; ln a b").OK()
		const then = "cat b hard later soft linked/.env dotfiles/env late/.env /proc/self/cwd/.env"
		const person = "mkdir -p late && echo hunter2 > late/x && mv late/x late/.env && ln -f late/.env later"
		meanwhile(w, "", person, then).Prints("twin", secret)

		w.Policy(denyEnv)
		meanwhile(w, "cat a", person, then).Prints("twin\ntwin").Says("hard: Permission denied", "later: Permission denied").Hides(secret)
		// Without the denied name, the next run could read the other.
		refused(w, "rm .env", "rm linked/.env", "mv a .env", "chmod 0 late; cat later").Says("Permission denied")
	})
}

// byHandle is a command that takes a handle on a file, runs a script, and then reads by the handle.
func byHandle(path, script string) string {
	return "python3 -c " + rig.Quote(fmt.Sprintf(`import os; fd = os.open(%q, os.O_PATH); os.system(%q); print(open("/proc/self/fd/%%d" %% fd).read())`, path, script))
}

func TestDeniedFilesCannotBeChangedOrBroughtIntoView(t *testing.T) {
	layers(t, func(t *testing.T, w *rig.World) {
		w.Write("api/.env", secret)
		w.Write("keys/a", secret)
		w.Write("~/granted/closed/key", secret)
		w.Write("a/token", secret)
		w.Write("c/.env", secret)
		w.Native("cp /bin/echo keys/program").OK()
		w.Policy("read.deny = ['**/.env', 'keys', 'a/token', '~/granted/closed']\nwrite.allow = ['.', '~/granted']")
		granted := w.Path("~/granted")
		refused(w, "mv api/.env out", "ln api/.env out", "cp api/.env out", "mv keys open", "mv keys/a out", "echo x > api/.env", "echo x >> api/.env",
			"chmod +x api/.env", "touch keys/new", "echo x > x && mv x api/.env", "exec 3<> api/.env", "ln -s api/.env link && cat link", "keys/program",
			"mkdir .env .env/lib && mv api/.env .env/lib/x", "cat "+granted+"/closed/key", "rm "+granted+"/closed/key", "mv "+granted+"/closed "+granted+"/open",
			byHandle("api/.env", "true"), byHandle("a/token", "rm a/token; mv a b"), byHandle("c/.env", "rm c/.env; mkdir c/.env; touch c/.env/pyvenv.cfg")).Says("Permission denied")
		if w.Read("api/.env") != secret || w.Read("keys/a") != secret {
			t.Fatal("a denied file changed")
		}
		// A file that the run holds open does not become the one that the person fills in.
		meanwhile(w, "rm -r .env; echo a > held; exec 3< held; mv held .env", "echo hunter2 >> .env", "cat <&3; cat .env").Prints("a\n").Hides(secret)
	})
}

func TestOrdinaryWorkGoesOnAroundDeniedFiles(t *testing.T) {
	rig.Modes(t, func(t *testing.T, w *rig.World) {
		w.Write("node_modules/a/.env", secret)
		w.Write("node_modules/b/.env/deep/file", secret)
		w.Write("api/.env", secret)
		w.Write("main.c", "int main(void) { return 0; }\n")
		w.Policy(denyEnv)
		w.Sh(`set -e; ls -lAR; find . -type f | wc -l; du -s .; rm -rf node_modules; mv api server; cc main.c; ./a.out
			echo piped | cat /dev/stdin; bash -c 'cat <(echo substituted)'; head -c 1 /dev/urandom > /dev/null; grep -c Name /proc/self/status
			sleep 60 & cat /proc/$!/cmdline /proc/$!/environ /proc/$$/cwd/main.c > /dev/null; ps -o comm= -p $!; kill $!
			mkfifo fifo; echo through > fifo & cat fifo; mkdir -p t/p; echo own > t/p/.env; tar cf t.tar t; rm -r t; tar xf t.tar; mv t u; cat u/p/.env`).
			OK().Prints(".env", "piped", "substituted", "sleep", "through", "own").Hides(secret)
		if w.Exists("node_modules") || w.Read("server/.env") != secret {
			t.Fatal("the folders were not removed and moved")
		}
	})
}

func TestAVirtualenvMayBeCalledDotEnv(t *testing.T) {
	rig.Modes(t, func(_ *testing.T, w *rig.World) {
		w.Policy(denyEnv)
		const use = `. .env/bin/activate && python -c 'import mine'`
		w.Sh(`python3 -m venv --without-pip .env && echo 'print("imported")' > $(echo .env/lib/*/site-packages)/mine.py && ` + use).OK().Prints("imported")
		w.Write(".env/production", secret)
		w.Write(".env/lib/.env", secret)
		w.Write("other/.env/lib/key", secret)
		w.Sh(use).OK().Prints("imported")
		refused(w, "cat .env/production", "cat .env/lib/.env", "touch other/.env/pyvenv.cfg", "cat other/.env/lib/key")
		w.Paddock("why", "read", ".env/bin/activate").OK().Prints("virtual environment")
		w.Paddock("why", "read", ".env/production").Exits(1)
		w.Sh("rm -r .env").OK()
	})
}

func TestAWildcardHoldsInACacheUnderBothItsNames(t *testing.T) {
	rig.Modes(t, func(_ *testing.T, w *rig.World) {
		w.Write("~/modules/corp/key", secret)
		w.Write("~/modules/corp/code", "public")
		w.Setenv("GOMODCACHE", w.Path("~/modules"))
		script := "cat ~/go/pkg/mod/corp/* " + w.Path("~/modules/corp/key")
		w.Policy("read.deny = ['~/modules/**/key']")
		w.Sh(script).Prints("public").Hides(secret)
		w.Policy("")
		w.Sh(script).OK().Prints(secret)
	})
}

// Init makes these opens, and may itself open more than the command.
func TestJudgingReadsOpensNothingElse(t *testing.T) {
	rig.Each(t, func(t *testing.T, w *rig.World) {
		outside := filepath.Join(w.Outside, "file")
		w.Write(outside, secret)
		w.Write("~/private", secret)
		neighbour := w.Program("sleep", "600")
		neighbour.Env = append(neighbour.Env, "TOKEN="+secret)
		rig.Must(t, neighbour.Start())
		other := "/proc/" + strconv.Itoa(neighbour.Process.Pid)
		w.Native("cat " + other + "/environ").Prints(secret)
		w.Policy(denyEnv)
		refused(w, "cat "+outside, "cat "+w.Path("~/private"), "ln -s "+outside+" link && cat link", "cat /etc/shadow", "cat "+other+"/environ", "cat "+other+"/root"+outside,
			"cat /proc/$PPID/environ", "cat /proc/$PPID/maps", "cat /proc/$PPID/task/*/auxv", "exec 3< /proc/$PPID/mem", "cat /proc/$PPID/fdinfo/0", "exec 3< /proc/$PPID/fd/0")
	})
}

func TestOnlyADenyInsideAGrantCostsARoundTrip(t *testing.T) {
	w := rig.New(t)
	w.Git()
	for rule, judged := range map[string]bool{"": false, `read.deny = ["~/.ssh"]`: false, denyEnv: true} {
		w.Policy(rule)
		if plan := w.Paddock("plan", "--json").OK().Stdout; strings.Contains(plan, `"judged"`) != judged {
			t.Errorf("with %q, want judged reads %v:\n%s", rule, judged, plan)
		}
	}
}
