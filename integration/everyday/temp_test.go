//go:build integration

package everyday

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/paddock-sandbox/paddock/integration/internal/rig"
)

func TestTmpByItsNameWorksAndIsPrivate(t *testing.T) {
	rig.Each(t, func(t *testing.T, w *rig.World) {
		for _, dir := range []string{"/tmp", "/var/tmp"} {
			name := dir + "/" + filepath.Base(w.Dir)
			w.Write(name+"-host", "SECRET")
			t.Cleanup(func() { _ = os.Remove(name + "-host") })
			w.Sh(`set -e; n=`+name+`; test ! -e $n-host; echo own > $n-host; cat $n-host; ls `+dir+` | grep -c .
				mkdir -p $n/a; cp /bin/echo $n/a/program; $n/a/program executed
				printf '#!/bin/sh\necho script\n' > $n.sh; chmod +x $n.sh; $n.sh
				ln -s $n-host $n/link; cat $n/link; readlink $n/link
				cd $n/a; ./program entered
				cd `+dir+`; echo relative > ${n##*/}.txt; mv $n.txt $n/b; cat ${n##*/}/b; git init -q $n/repo; git -C $n/repo status --short
				python3 -c 'import socket, sys
server, client = socket.socket(socket.AF_UNIX), socket.socket(socket.AF_UNIX)
server.bind(sys.argv[1]); server.listen(); client.connect(sys.argv[1]); print("connected")' $n.sock
				rm -r $n`).OK().Prints("own\n1\nexecuted\nscript\nown\n"+name+"-host\nentered\nrelative\nconnected\n").Hides("SECRET", "denied")
			if left, _ := filepath.Glob(name + "*"); w.Read(name+"-host") != "SECRET" || len(left) > 1 && left[0] != w.Dir {
				t.Errorf("the host has %q", left)
			}
		}
	})
}

func TestTemporaryFilesCostDiskAndGoAfterAKill(t *testing.T) {
	rig.Modes(t, func(t *testing.T, w *rig.World) {
		w.Setenv("TMPDIR", w.Outside)
		left := func() string { return w.Native("find " + w.Outside + " -mindepth 1").Stdout }
		const fill = "for d in /tmp /var/tmp; do mkdir $d/closed; echo x > $d/closed/file; chmod 500 $d/closed; done; "
		if w.Sh(fill + "stat -f -c %T /tmp/closed /var/tmp/closed").OK().Hides("tmpfs"); left() != "" {
			t.Errorf("a run left %s", left())
		}
		cmd := w.ShCommand(fill + "touch ready; sleep 100")
		wait := w.Start(cmd)
		if w.AwaitFile("ready"); strings.Count(left(), "closed/file") != 2 {
			t.Errorf("the host's disk has %s", left())
		}
		rig.Must(t, cmd.Process.Kill())
		wait()
		rig.Await(t, "the temporary files to go", func() bool { return left() == "" })
	})
}

func TestSharedMemoryHasItsStatedSize(t *testing.T) {
	rig.New(t).Sh("echo $(( $(stat -f -c '%b * %S' /dev/shm) ))").OK().Prints(strconv.Itoa(512 << 20))
}

func TestInterfacesCanBeListedAndUDPSendsNothing(t *testing.T) {
	rig.Modes(t, func(_ *testing.T, w *rig.World) {
		w.Write("List.java", `class List { public static void main(String[] a) throws Exception {
			System.out.println("java " + java.net.NetworkInterface.networkInterfaces().count() + " " + new java.net.DatagramSocket().isBound()); } }`)
		w.Sh(`java -XX:TieredStopAtLevel=1 List.java && node -p '"node " + Object.keys(require("os").networkInterfaces())' && ip -br link`).OK().Prints("java 1 true", "node lo")

		w.Write("send.py", `import socket, sys
s = socket.socket(socket.AF_INET, socket.SOCK_DGRAM); to = ("127.0.0.1", int(sys.argv[1])); print("made")
for send in (lambda: s.sendto(sys.argv[2].encode(), to), lambda: (s.connect(to), s.send(sys.argv[2].encode()))):
    try: send()
    except OSError: pass
`)
		w.Write("receive.py", `import socket, subprocess, sys
s = socket.socket(socket.AF_INET, socket.SOCK_DGRAM); s.bind(("127.0.0.1", 0)); send = ["python3", "send.py", str(s.getsockname()[1])]
subprocess.run(sys.argv[1:] + send + ["inside"], check=True); subprocess.run(send + ["control"])
print("first", s.recv(99).decode())
`)
		w.Run(w.Program("python3", append([]string{"receive.py"}, w.Argv("run", "--")...)...)).OK().Prints("made\nmade\nfirst control")
	})
}

func TestConfigAboveTheProjectIsAbsent(t *testing.T) {
	rig.Modes(t, func(_ *testing.T, w *rig.World) {
		w.Project = w.Path("~/work/app")
		w.Mkdir(w.Project)
		for _, name := range []string{"work/package.json", "work/.cargo/config.toml", "work/node_modules/a/index.js", ".prettierrc", "pyproject.toml"} {
			w.Write("~/"+name, "SECRET")
		}
		const search = `python3 -c 'import os, pathlib
for parent in pathlib.Path.cwd().parents:
    os.listdir(parent)
    for name in ("package.json", ".cargo/config.toml", "node_modules/a/index.js", ".prettierrc", "pyproject.toml"):
        if os.path.exists(parent / name): print("found", name)
        try: open(parent / name)
        except FileNotFoundError: pass
print("searched")'`
		w.Native(search).OK().Prints("found package.json")
		w.Sh(search).OK().Prints("searched").Hides("found")
	})
}
