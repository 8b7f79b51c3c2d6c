//go:build integration

package content_test

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/integration/internal/rig"
)

func init() {
	rig.Workload("mmap", func(args []string) error { return throughMapping(args[0], args[1]) })
	rig.Workload("no-close", func(args []string) error {
		fd, err := unix.Open(args[0], unix.O_WRONLY|unix.O_CREAT|unix.O_TRUNC, 0o644)
		if err == nil {
			_, err = unix.Write(fd, []byte(args[1]+"\n"))
		}
		return err
	})
}

// throughMapping writes after it has closed the file.
func throughMapping(path, line string) error {
	fd, err := unix.Open(path, unix.O_RDWR|unix.O_CREAT, 0o644)
	if err != nil {
		return err
	}
	if err := unix.Ftruncate(fd, int64(len(line)+1)); err != nil {
		return err
	}
	memory, err := unix.Mmap(fd, 0, len(line)+1, unix.PROT_WRITE, unix.MAP_SHARED)
	if err := errors.Join(err, unix.Close(fd)); err != nil {
		return err
	}
	copy(memory, line+"\n")
	return unix.Munmap(memory)
}

// writers each put the line $2 in the file $1. Those that check no close cannot get an error.
var writers = []struct {
	name, script string
	checks       bool
}{
	{"builtin", `echo "$2" > "$1"`, false},
	{"bash builtin", `bash -c 'printf "%s\n" "$2" > "$1"' - "$@"`, false},
	{"descriptor", `exec 3> "$1"; printf %s "$2" >&3; echo >&3; exec 3>&-`, false},
	{"no close", `workload no-close "$@"`, false},
	{"mmap", `workload mmap "$@"`, false},
	{"redirection", `echo "$2" | cat > "$1"`, true},
	{"bash redirection", `bash -c 'cat > "$1" <<< "$2"' - "$@"`, true},
	{"tee", `echo "$2" | tee "$1" > /dev/null`, true},
	{"cp", `echo "$2" > draft; cp draft "$1"`, true},
	{"rename", `echo "$2" > draft; mv draft "$1"`, true},
	{"move from temp", `echo "$2" > "$TMPDIR/draft"; mv "$TMPDIR/draft" "$1"`, true},
	{"draft beside it", `node -e 'const [, f, text] = process.argv; fs.writeFileSync(f + ".tmp.1", text + "\n"); fs.renameSync(f + ".tmp.1", f)' "$@"`, true},
	{"sed", `sed -i "s|.*|$2|" "$1"`, true},
	{"python", `python3 -c 'import sys
with open(sys.argv[1], "w") as f: print(sys.argv[2], file=f)' "$@"`, true},
	{"node", `node -e 'fs.writeFileSync(process.argv[1], process.argv[2] + "\n")' "$@"`, true},
	{"low limit", `ulimit -n 64; echo "$2" | tee "$1" > /dev/null`, false},
}

// eachWriter furnishes one folder for each writer, and returns a script that runs step in all of them.
func eachWriter(w *rig.World, file, content string, step func(write, dir string, checks bool) string) string {
	var script strings.Builder
	for i, writer := range writers {
		dir := fmt.Sprint("w", i)
		w.Write(dir+"/"+file, content+"\n")
		w.Write(dir+".sh", writer.script)
		fmt.Fprintf(&script, "echo %s\n%s\n", writer.name, step("sh "+dir+".sh "+dir+"/"+file, dir, writer.checks))
	}
	return script.String()
}

func TestAnyWritersRefusedContentIsProposed(t *testing.T) {
	rig.Modes(t, func(t *testing.T, w *rig.World) {
		const file = ".husky/pre-commit"
		script := eachWriter(w, file, "old", func(write, dir string, checks bool) string {
			if checks {
				return `refused "` + write + ` new"`
			}
			// The line may come a moment after the writer has ended, but before the next program starts.
			return write + " new 2> said; grep -q '" + dir + ".* is protected.*proposals apply' said"
		})
		run(w, script).Says("protected (built in)", "paddock allow")
		for i := range writers {
			path := fmt.Sprint("w", i, "/", file)
			holds(w, path, "old\n")
			apply(w, path)
			holds(w, path, "new\n")
		}
		person(w, `test -z "$(find . -name '*.tmp*' -o -name 'sed*' -o -name '.paddock*')"`)
		w.Paddock("proposals", "list").OK().Hides(".husky")
	})
}

func TestAnyWriterCanWriteTheSameAgain(t *testing.T) {
	rig.Modes(t, func(t *testing.T, w *rig.World) {
		w.Write("AGENTS.md", "rules\n")
		script := eachWriter(w, ".husky/pre-commit", "same", func(write, _ string, _ bool) string { return write + " same" })
		const stamps = "stat -c '%i %y' AGENTS.md; stat -c '%n %a' w*/.husky/*; cat w*/.husky/*"
		before := person(w, stamps).Stdout
		run(w, script+`python3 -c 'f = open("AGENTS.md", "r+b"); text = f.read(); assert text == b"rules\n"; f.seek(0); f.write(text); f.truncate(); f.close()'
			: >> AGENTS.md; chmod 644 AGENTS.md`).Hides("protected")
		person(w, stamps).Prints(before)
	})
}

func TestAnyWritersPermittedContentIsThereForTheNextProgram(t *testing.T) {
	rig.Each(t, func(t *testing.T, w *rig.World) {
		run(w, eachWriter(w, "package.json", "{}", func(write, dir string, _ bool) string {
			return write + ` '{"name":"x"}'; grep -q name ` + dir + "/package.json"
		})).Hides("protected")
	})
}

func TestAProposalIsAppliedWhileTheRunGoesOn(t *testing.T) {
	rig.Modes(t, func(t *testing.T, w *rig.World) {
		w.Git()
		wait := w.Start(w.ShCommand(prelude + `refused "npm init -y"; test ! -e package.json
			mkdir -p .github/workflows; refused "echo 'on: push' | tee .github/workflows/ci.yml"
			touch "$(git rev-parse --git-dir)/ready"; until test -e .git/go; do sleep 0.02; done
			npm pkg get name; git add -A; git commit -qm start`))
		w.AwaitFile(".git/ready")
		apply(w, "package.json")
		apply(w, ".github/workflows/ci.yml")
		w.Write(".git/go", "")
		wait().OK().Prints(`"project"`)
	})
}

func TestAProposalKeepsItsIDWhenTheWriteIsRepeated(t *testing.T) {
	w := rig.New(t)
	const write = `refused "echo x | tee .envrc"`
	run(w, write)
	first := proposalFor(w, ".envrc")
	if run(w, write); first == "" || proposalFor(w, ".envrc") != first {
		t.Errorf("%q became %q", first, proposalFor(w, ".envrc"))
	}
}

func TestTheLastWriteOfARunIsProposed(t *testing.T) {
	rig.Modes(t, func(t *testing.T, w *rig.World) {
		w.Sh(`exec 3> .envrc; echo held >&3; sleep 1000 & echo x > AGENTS.md`).OK()
		lacks(w, ".envrc", "AGENTS.md")
		apply(w, ".envrc")
		holds(w, ".envrc", "held\n")
		apply(w, "AGENTS.md")
	})
}

func TestADenyOfThePersonsHasNoExceptions(t *testing.T) {
	rig.Modes(t, func(t *testing.T, w *rig.World) {
		w.Write("package.json", "{}\n")
		w.Write("pkg/package.json", "{}\n")
		w.Git()
		const script = `: >> package.json; : >> pkg/package.json; echo edit >> package.json 2> /dev/null; git config user.name x`
		w.Sh(script).OK()
		w.Policy(`write.deny = ["**/package.json", ".git/config"]` + "\napprove = ['dependencies']")
		run(w, `refused ": >> package.json"; refused ": >> pkg/package.json"; refused "git config user.name y"`).Says("write.deny").Hides("propos")
	})
}

func TestContentPastTheLimitsIsRefused(t *testing.T) {
	w := rig.New(t)
	w.Write("big/AGENTS.md", "")
	rig.Must(t, os.Truncate(w.Path("big/AGENTS.md"), 17<<20))
	run(w, `truncate -s 100G huge; refused "mv huge .envrc"; refused "truncate -s 100G AGENTS.md"; refused ": >> big/AGENTS.md"
		refused "head -c 2M /dev/zero | cat > .npmrc"`).Says("over 16 MiB is not judged", "limit of 1 MiB")
	lacks(w, ".envrc", "AGENTS.md", ".npmrc")
}
