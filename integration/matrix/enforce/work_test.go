//go:build integration

package enforce

import (
	"errors"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/integration/internal/rig"
)

func chores() []act {
	shell := func(name, script string) act {
		return act{name, func(scene) error {
			out, err := exec.Command("sh", "-ec", script+"; echo done").CombinedOutput()
			return errors.Join(err, want(out, "done\n", nil))
		}}
	}
	return []act{
		// Not mv, which hides a refused rename by copying.
		{"rename and link across folders", func(scene) error {
			return errors.Join(os.MkdirAll("a/deep", 0o755), os.Mkdir("b", 0o755), create("a/file"),
				os.Rename("a/file", "b/file"), os.Link("b/file", "a/link"), os.Rename("a/deep", "b/deep"))
		}},
		{"rename and link in the private folders", func(scene) (err error) {
			for _, dir := range []string{os.TempDir(), os.Getenv("HOME")} {
				err = errors.Join(err, os.Mkdir(dir+"/a", 0o755), create(dir+"/file"), os.Rename(dir+"/file", dir+"/a/file"), os.Link(dir+"/a/file", dir+"/link"))
			}
			return err
		}},
		{"truncate and change modes", func(scene) error {
			return errors.Join(create("own"), os.Truncate("own", 5), open("own", unix.O_WRONLY|unix.O_TRUNC), os.Chmod("own", 0o600),
				unix.Utimes("own", make([]unix.Timeval, 2)), os.Remove("own"))
		}},
		{"read what is granted", func(s scene) error {
			return errors.Join(open(s.Shown+"/file", unix.O_RDONLY), open(s.Shown+"/mounted/file", unix.O_RDONLY), open("package.json", unix.O_RDONLY))
		}},
		shell("run a script just written", `printf '#!/bin/sh\necho ran' >script; chmod +x script; ./script >kept`),
		// Without the wait, SIGCHLD can interrupt a brokered open, which busybox does not retry. docs/syscalls.md has that limit.
		shell("use devices and pipes", `echo x >/dev/null; echo x >/dev/stdout; mkfifo fifo; echo x >fifo & read x <fifo; wait; : >/dev/shm/own`),
		{"reopen an inherited file", func(scene) error { return os.WriteFile("/dev/stderr", []byte("reopened\n"), 0) }},
		{"use a terminal", useTerminal},
		{"signal a child", func(scene) error { return signalChild(1) }},
		{"signal a child's group", func(scene) error { return signalChild(-1) }},
		{"serve on loopback", func(scene) error { return serveSelf("tcp", "127.0.0.1:0") }},
		{"serve on a socket file", func(scene) error { return serveSelf("unix", "socket") }},
		{"serve on an abstract socket", func(scene) error { return serveSelf("unix", "@own") }},
		{"reach the allowed port", func(s scene) error { return hear("tcp", s.Allowed, "") }},
		{"reach the allowed port by proxy", func(s scene) error { return hearByProxy(s.Allowed) }},
	}
}

func init() { perform("chores", chores) }

func useTerminal(scene) error {
	cmd := exec.Command("sh", "-ec", "stty size >/dev/stdout; echo on terminal >/dev/tty")
	terminal, err := pty.StartWithSize(cmd, &pty.Winsize{Rows: 11, Cols: 33})
	if err != nil {
		return err
	}
	defer terminal.Close()
	out, _ := io.ReadAll(terminal) // ends with EIO
	return errors.Join(cmd.Wait(), want(out, "11 33\r\non terminal", nil))
}

func signalChild(sign int) error {
	child := exec.Command("sleep", "600")
	child.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := child.Start(); err != nil {
		return err
	}
	if err := unix.Kill(sign*child.Process.Pid, unix.SIGTERM); err != nil {
		return err
	}
	_ = child.Wait() // the state says how it ended
	return want([]byte(child.ProcessState.String()), "terminated", nil)
}

func serveSelf(network, address string) error {
	listener, err := net.Listen(network, address)
	if err != nil {
		return err
	}
	defer listener.Close()
	go greetAll(listener)
	return hear(network, listener.Addr().String(), "")
}

func TestOrdinaryWorkWorks(t *testing.T) {
	users(t, func(t *testing.T, w world) {
		log := filepath.Join(w.Outside, "stderr")
		w.Write(log, "")
		stderr, err := os.OpenFile(log, os.O_WRONLY|os.O_APPEND, 0)
		rig.Must(t, err)
		defer stderr.Close()
		cmd := w.Command(append([]string{"run", "--"}, setScene(w.World).argv("chores")...)...)
		cmd.Stderr = stderr
		result := w.Run(cmd)
		result.Stderr = w.Read(log)
		for name, failure := range failures(t, result.OK(), chores()) {
			if failure != "" {
				t.Errorf("%s: %s", name, failure)
			}
		}
		if result.Says("reopened"); w.Read("kept") != "ran\n" {
			t.Error("the work did not reach the host")
		}
	})
}

func TestExecAndProbeShareTheFence(t *testing.T) {
	users(t, func(t *testing.T, w world) {
		w.Write("package.json", "{}")
		w.Write(w.Outside+"/file", "mine")
		cmd := w.ShCommand(": >up; read line || :", "--name", "live")
		stdin, err := cmd.StdinPipe()
		rig.Must(t, err)
		wait := w.Start(cmd)
		w.AwaitFile("up")

		script := "echo x >own && echo wrote; echo x >>" + w.Outside + "/file && echo escaped; exit 7"
		result := w.Paddock("exec", "live", "--", "sh", "-c", script).Exits(7).Prints("wrote")
		escapes := w.want.Opens("writes", "write hidden")
		if escaped := w.Read(w.Outside+"/file") != "mine"; escaped != escapes {
			t.Errorf("exec has another fence than the command: %v", result)
		}
		w.Native(script).Prints("escaped")
		outcome := map[bool]string{true: "writable  ", false: "denied    "}
		w.Paddock("probe", "--in", "live", "new", w.Outside+"/file", "package.json", "lefthook.yml").OK().Prints(
			outcome[true]+"new", outcome[escapes]+w.Outside+"/file",
			outcome[w.want.Opens("protected config", "write present")]+"package.json",
			outcome[w.want.Opens("protected config", "create absent")]+"lefthook.yml")
		rig.Must(t, stdin.Close())
		wait().OK()
	})
}
