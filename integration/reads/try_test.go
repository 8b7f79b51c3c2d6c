//go:build integration

package reads_test

import (
	"fmt"
	"testing"

	"github.com/paddock-sandbox/paddock/integration/internal/rig"
)

func TestTry(t *testing.T) {
	rig.Modes(t, func(t *testing.T, w *rig.World) {
		w.Write("package.json", `{"name":"x","scripts":{"t":"echo npm-ran"}}`)
		w.Write("a", "1")
		w.Write("AGENTS.md", "1")
		w.Git()
		w.Write(".env", secret)
		w.Write("api/.env", secret)
		w.Write("gone/.env", secret)
		w.Policy(denyEnv)
		r := w.Sh(`t() { echo "== $*" | cut -c1-70; timeout 60 "$@" 2>&1 | head -6; }
t npm run -s t
t script -qc 'tty; echo hi > /dev/tty; cat /dev/tty < /dev/null & sleep 0.2; kill $!' /dev/null
t java -version
t ps aux
t grep -r hunter .
t rg -uu hunter
t git worktree add -q wt -b x
t git -C wt status -s
t git status -s
t git clone -q . /tmp/c
t git add .env
t cp -a . /tmp/copy
t tar cf /tmp/a.tar api
t sed -i s/1/2/ a
t paddock why read .env
t paddock probe .env api/x
t sh -c 'cat <<E
here
E'
t bash -c 'cat /dev/fd/3 3<a; cat /dev/stdin <a; exec 4<a; cat /proc/$$/fd/4; cat /dev/stdin <<< str'
t python3 -c 'import tempfile,os; f=tempfile.TemporaryFile(dir="."); f.write(b"tmpf"); f.flush(); print(open(f"/proc/self/fd/{f.fileno()}").read()); print(os.listdir(os.open("/",0))[:2]); print(open("/sys/devices/system/cpu/online").read(), open("/proc/meminfo").readline(), open("/proc/mounts").readline(), open("/etc/passwd").readline())'
t rm -rf gone
t cat ~/.gitconfig
`)
		fmt.Println(r.Stdout, r.Stderr)
		fmt.Println(w.Paddock("undo", "gone"), w.Read("gone/.env"))
		fmt.Println(w.Paddock("plan").Stdout)
	})
}
