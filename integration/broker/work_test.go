//go:build integration

package broker_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/integration/internal/rig"
)

func init() { rig.Workload("oddities", oddities) }

// oddities prints the results of calls on things that are not plain files in the project.
func oddities([]string) error {
	say := func(what string, results ...any) { fmt.Println(what, results) }
	var pipe [2]int
	memfd, err := unix.MemfdCreate("test", 0)
	if err := errors.Join(err, unix.Pipe(pipe[:])); err != nil {
		return err
	}
	socket, _ := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM, 0)
	gone, _ := unix.Open("gone", unix.O_RDWR|unix.O_CREAT, 0o600)
	master, err := unix.Open("/dev/ptmx", unix.O_RDWR|unix.O_NOCTTY, 0)
	number, _ := unix.IoctlGetUint32(master, unix.TIOCGPTN)
	say("setup", err, unix.Unlink("gone"), unix.IoctlSetPointerInt(master, unix.TIOCSPTLCK, 0))
	pty := fmt.Sprint("/dev/pts/", number)
	slave, err := unix.Open(pty, unix.O_RDWR|unix.O_NOCTTY, 0)
	say("pty", err, unix.Chmod(pty, 0o620))
	for _, fd := range []int{pipe[1], memfd, socket, gone, slave} {
		say("descriptor", unix.Fchmod(fd, 0o600), unix.Fchown(fd, -1, -1), unix.Futimes(fd, nil), opening(unix.O_WRONLY|unix.O_NOCTTY)(fdPath(fd)))
	}
	for _, path := range []string{"/dev/null", "/dev/zero", "/dev/full", "/dev/urandom", "/dev/tty", "/dev/stdout", ".", ""} {
		say(path, opening(unix.O_WRONLY|unix.O_CREAT)(path))
	}
	say("touch", unix.Utimes("/dev/null", nil))

	unix.Umask(0o027)
	var st unix.Stat_t
	say("bind", os.Mkdir("sub", 0o777), os.Symlink("sub", "link"), unix.Bind(socket, &unix.SockaddrUnix{Name: "link/sock"}), bindUnix("sub/sock"), unix.Stat("sub/sock", &st))
	name, err := unix.Getsockname(socket)
	if err != nil {
		return err
	}
	say("bound", name.(*unix.SockaddrUnix).Name, st.Mode, unix.Listen(socket, 1))

	shm := "/dev/shm/paddock-test-" + strconv.Itoa(os.Getpid())
	say("shm", createFile(shm), unix.Link(shm, shm+"2"), opening(unix.O_RDWR|unix.O_NOFOLLOW)(shm+"2"), unix.Unlink(shm), unix.Unlink(shm+"2"))

	long := strings.Repeat("d", 200)
	for range 25 {
		if err := errors.Join(unix.Mkdir(long, 0o755), unix.Chdir(long)); err != nil {
			return err
		}
	}
	say("beyond PATH_MAX", createFile("f"), unix.Rename("f", "g"), unix.Unlink("g"))
	say("removed folder", unix.Rmdir("../"+long), createFile("f"), unix.Mkdir("d", 0o755))
	return nil
}

func TestDevicesPipesAndSocketsBehaveAsOutside(t *testing.T) {
	layers(t, func(t *testing.T, w *rig.World) {
		native := w.Native("cd " + w.Outside + " && workload oddities | cat").OK().Prints("removed folder")
		sameLines(t, native.Stdout, w.Sh("workload oddities | cat").OK().Stdout)
	})
}

func TestInheritedFileIsWritableAndNoMore(t *testing.T) {
	layers(t, func(t *testing.T, w *rig.World) {
		w.Write(w.Outside+"/in", "input")
		argv := strings.Join(w.Argv("run", "--", "sh", "-c", rig.Quote(prelude+`echo one > /dev/stdout; echo two >> /dev/fd/1
			refused "chmod 777 /dev/stdout"; refused "echo x >> /dev/stdin"; refused "ln -L /dev/stdin alias"; refused "exec 3<> /dev/stdout"`)), " ")
		w.Native(fmt.Sprintf("%s < %s/in > %[2]s/out", argv, w.Outside)).OK()
		if got := w.Read(w.Outside+"/out") + w.Read(w.Outside+"/in"); got != "one\ntwo\ninput" {
			t.Errorf("the files hold %q", got)
		}
	})
}

func TestTimesByDescriptorNeedAPermittedOpen(t *testing.T) {
	layers(t, func(t *testing.T, w *rig.World) {
		out := w.Outside + "/out"
		w.Policy(`write.deny = ["denied"]`)
		w.Write("denied", "")
		w.Write(out, "")
		before := fingerprint(w, "denied", out)
		// `touch -` sets the times of its standard output.
		argv := strings.Join(w.Argv("run", "--", "sh", "-c", rig.Quote(prelude+`touch -d @5 - > new; touch -d @6 - 1< new
			refused "touch -d @7 - 1< denied"; refused "touch -d @7 -"; refused "touch -d @7 - >> /dev/stdout"; touch -d @8 - > last`)), " ")
		w.Native(argv + " >> " + out + " && stat -c %n=%Y new last").OK().Prints("new=6\nlast=8\n")
		sameLines(t, before, fingerprint(w, "denied", out))
		w.Native("touch -d @7 - 1< denied && touch -d @7 - >> " + out + " && stat -c %Y denied " + out).OK().Prints("7\n7\n")
	})
}

func TestTheBrokerLendsNothingOfItsOwn(t *testing.T) {
	layers(t, func(t *testing.T, w *rig.World) {
		run(w, `for f in mem comm oom_score_adj cwd/planted fd/3 fd/4 fd/5 fd/6 fd/7 fd/8 fd/9; do refused "exec 3<> /proc/$PPID/$f"; done
			refused "chmod 600 /proc/$PPID/fd/3"; test -d /proc/$PPID; echo x > /proc/self/cwd/own; test -e own`)
	})
}

func TestABlockedOpenStallsNobody(t *testing.T) {
	layers(t, func(t *testing.T, w *rig.World) {
		run(w, `mkdir d; mkfifo d/fifo killed
			for i in 1 2 3 4 5 6 7 8; do echo $i > d/fifo & done
			sleep 0.2; for i in $(seq 50); do echo x > f$i; done; mv f1 d/f1
			exec 3<> d/fifo; wait; test "$(head -n 8 <&3 | sort | tr -d '\n')" = 12345678
			timeout -s INT 0.3 sh -c 'trap "echo handled; exit" INT; echo x > killed' || true
			timeout -s KILL 0.3 sh -c 'echo x > killed' || true
			sleep 0.5
			# A worker still waiting to write would let this reader's open through.
			status=0; timeout 0.3 cat killed || status=$?; test $status = 124`).Prints("handled")
	})
}

func TestEachCallerHasItsOwnUmask(t *testing.T) {
	rig.Modes(t, func(t *testing.T, w *rig.World) {
		run(w, `for mask in 0 7 77; do (for i in 1 2 3 4 5; do umask 22; : > a$mask$i; umask $mask; : > b$mask$i; done) & done; wait
			stat -c %a a* | uniq; stat -c %a b0? b7? b77? | uniq`).Prints("644\n666\n660\n600\nfinished")
	})
}

func TestAFileJustWrittenCanBeRun(t *testing.T) {
	run(rig.New(t), `for i in $(seq 100); do cp /bin/true t$i; ./t$i; done`)
}

func TestWritesEndWithTheBroker(t *testing.T) {
	rig.Modes(t, func(t *testing.T, w *rig.World) {
		cmd := w.ShCommand(`touch ready; until [ -e go ]; do sleep 0.02; done; touch after`)
		wait := w.Start(cmd)
		w.AwaitFile("ready")
		if err := unix.Kill(listenerBelow(t, cmd.Process.Pid), unix.SIGKILL); err != nil {
			t.Fatal(err)
		}
		w.Write("go", "")
		if result := wait(); result.Code == 0 || w.Exists("after") {
			t.Errorf("the command went on: %v", result)
		}
	})
}

// listenerBelow finds the descendant of top that holds the seccomp listener.
func listenerBelow(t *testing.T, top int) int {
	for queue := []string{strconv.Itoa(top)}; len(queue) > 0; queue = queue[1:] {
		fds, _ := filepath.Glob("/proc/" + queue[0] + "/fd/*")
		for _, fd := range fds {
			if target, _ := os.Readlink(fd); target == "anon_inode:seccomp notify" {
				pid, _ := strconv.Atoi(queue[0])
				return pid
			}
		}
		stats, _ := filepath.Glob("/proc/[0-9]*/status")
		for _, path := range stats {
			if status, _ := os.ReadFile(path); strings.Contains(string(status), "\nPPid:\t"+queue[0]+"\n") {
				queue = append(queue, filepath.Base(filepath.Dir(path)))
			}
		}
	}
	t.Fatal("no process holds a listener")
	return 0
}

func TestRealToolsWork(t *testing.T) {
	for _, tool := range []string{"git", "gcc", "go", "npm"} {
		rig.Need(t, tool)
	}
	rig.Modes(t, func(t *testing.T, w *rig.World) {
		t.Parallel()
		w.Write("src/main.c", "#include <stdio.h>\nint main(void) { puts(\"from c\"); }\n")
		w.Write("go/go.mod", "module example\n\ngo 1.21\n")
		w.Write("go/main.go", "package main\n\nfunc main() { println(\"from go\") }\n")
		w.Write("dep/package.json", `{"name": "dep", "version": "1.0.0", "bin": "cli.js"}`)
		w.Write("dep/cli.js", "#!/usr/bin/env node\nconsole.log('from npm')\n")
		w.Write("app/package.json", `{"name": "app", "version": "1.0.0"}`)
		w.Git()
		run(w, `git mv src lib; git commit -qm move; git checkout -q HEAD~; git checkout -q main; git gc -q; git fsck; git clone -q . "${TMPDIR:-/tmp}/clone"
			gcc -o hello lib/main.c; ./hello
			(cd go; go build -o hello .; ./hello 2>&1)
			cd app; npm pack --offline ../dep; npm install --offline --no-audit ./dep-1.0.0.tgz; node_modules/.bin/dep; npm uninstall --offline --no-audit dep`).
			Prints("from c", "from go", "from npm")
	})
}

func TestTimesOutsideTheGrantsStayEvenWhereTheyAreNotTrapped(t *testing.T) {
	layers(t, func(t *testing.T, w *rig.World) {
		shown := w.Outside + "/shown"
		w.Write(shown, "")
		w.Policy(`read.allow = ["` + w.Outside + `"]`)
		before := fingerprint(w, shown)
		run(w, `touch -d @5 - > new; test $(stat -c %Y new) = 5; refused "touch -d @7 - 1< `+shown+`"`)
		sameLines(t, before, fingerprint(w, shown))
		w.Native("touch -d @7 - 1< " + shown).OK()
	})
}

func TestChangingAnOwnerFailsAsOutside(t *testing.T) {
	const otherGroup = 4321
	const script = `for ids in 0 :0 0:0 4321 65534:65534 $(id -u):$(id -g); do chown $ids file 2>&1 && echo "$ids worked"; done
		chgrp $(stat -c %g grouped) grouped && echo kept`
	rig.Modes(t, func(t *testing.T, w *rig.World) {
		w.Write("file", "")
		w.Write("grouped", "")
		rig.Must(t, os.Chown(w.Path("grouped"), -1, otherGroup))
		sameLines(t, w.Native(script).OK().Prints("not permitted", "worked", "kept").Stdout, w.Sh(script).OK().Stdout)
	})
}
