package denial

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/paddock-sandbox/paddock/policy"
)

var (
	protected = policy.Decision{Rule: "protected (built in)", Remedy: "the agent can run `paddock propose package.json`"}
	noRule    = policy.Decision{Rule: "no rule", Remedy: `to allow it: network.allow = ["api.example.com"]`}
)

func TestDigest(t *testing.T) {
	log := Open(t.TempDir(), "run")
	defer log.Close()
	if got := Digest(log.Entries(), 0, "/p"); got != "" {
		t.Errorf("got %q", got)
	}
	log.Denied("write", "/p/package.json", protected)
	log.Denied("net", "api.example.com:443", noRule)
	want := "paddock: denied 2 things\n" +
		"  write  package.json          protected (built in); the agent can run `paddock propose package.json`\n" +
		"  net    api.example.com:443   no rule; to allow it: network.allow = [\"api.example.com\"]\n"
	if got := Digest(log.Entries(), 0, "/p"); got != want {
		t.Errorf("got\n%s", got)
	}
	log.Denied("write\x1b", "/p/\x1b[2J\nx", policy.Decision{Rule: "\r"})
	if got := Digest(log.Entries(), 0, "/p"); strings.ContainsAny(got, "\x1b\r") || strings.Count(got, "\n") != 4 {
		t.Errorf("got %q", got)
	}
}

func TestTheHooksRefusalsAreListedAndHideNoOther(t *testing.T) {
	log := Open(t.TempDir(), "run")
	defer log.Close()
	log.Hook(HookEvent{Tool: "Bash", Target: "ls", Action: policy.Allow})
	log.Hook(HookEvent{Role: "reviewer", Tool: "Bash", Target: "python3 <<E\nx\nE", Action: policy.Deny, Rule: "no rule", Remedy: "use the edit tool"})
	want := "paddock: denied 1 thing\n  hook  python3 <<E …   role \"reviewer\": no rule; use the edit tool\n"
	if got := Digest(log.Entries(), 0, "/p"); got != want {
		t.Errorf("got\n%s", got)
	}
	for i := range maxEntries {
		log.Hook(HookEvent{Tool: "Bash", Action: policy.Deny, Rule: strconv.Itoa(i)})
	}
	log.Denied("net", "api.example.com:443", noRule)
	if got := Digest(log.Entries(), log.Omitted(), "/p"); !strings.Contains(got, "api.example.com:443") {
		t.Errorf("got\n%s", got)
	}
}

func TestAMillionDenialsAreBoundedAndHideNoOther(t *testing.T) {
	dir := t.TempDir()
	log := Open(dir, "flood")
	for i := range 1_000_000 {
		log.Denied("write", strconv.Itoa(i), protected)
	}
	log.Denied("net", strings.Repeat("a", 1<<20)+".example.com:443", noRule)
	for range 10_000 {
		log.Hook(HookEvent{Tool: "Bash", Target: strings.Repeat("x", 2000), Action: policy.Allow})
	}
	log.Hook(HookEvent{Tool: "last"})
	if err := log.Close(); err != nil {
		t.Fatal(err)
	}
	record, err := Read(dir, "")
	if err != nil || len(record.Denials) > maxEntries || int64(len(record.Denials))+record.Omitted != 1_000_001 {
		t.Fatalf("%d listed, %d omitted, %v", len(record.Denials), record.Omitted, err)
	}
	if int64(len(record.Hooks))+record.HooksOmitted != 10_001 || record.HooksOmitted == 0 || record.Hooks[len(record.Hooks)-1].Tool != "last" {
		t.Errorf("%d hook decisions, %d omitted", len(record.Hooks), record.HooksOmitted)
	}
	if digest := Digest(record.Denials, record.Omitted, ""); !strings.Contains(digest, "example.com:443") || len(digest) > 4000 {
		t.Errorf("got %s", digest)
	}
	var size int64
	_ = filepath.Walk(dir, func(_ string, info fs.FileInfo, _ error) error { size += info.Size(); return nil })
	if size > 5<<20 {
		t.Errorf("%d bytes on disk", size)
	}
}

func TestLiveLogIsReadableAndNeverPruned(t *testing.T) {
	dir := t.TempDir()
	live := Open(dir, "live")
	defer live.Close()
	live.Denied("net", "x:1", noRule)
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(20 * time.Millisecond) {
		if record, _ := Read(dir, "live"); len(record.Denials) == 1 {
			break
		} else if time.Now().After(deadline) {
			t.Fatal("the denial never reached the disk")
		}
	}
	for i := range keptRuns + 5 {
		log := Open(dir, fmt.Sprint("run", i))
		log.Hook(HookEvent{Tool: "Bash"})
		log.Close()
	}
	if record, err := Read(dir, "live"); err != nil || len(record.Denials) != 1 {
		t.Errorf("got %v, %v", record, err)
	}
	if _, err := Read(dir, "run0"); !errors.Is(err, ErrNoRun) || len(folders(dir)) != keptRuns+1 {
		t.Errorf("got %v and %d logs", err, len(folders(dir)))
	}
	Open(dir, "clean").Close()
	if record, err := Read(dir, ""); err != nil || record.Run != "clean" || len(record.Hooks) != 0 {
		t.Errorf("got %v, %v", record, err)
	}
}

func TestStoredFormat(t *testing.T) {
	dir := t.TempDir()
	if err := os.CopyFS(dir, os.DirFS("testdata/logs")); err != nil {
		t.Fatal(err)
	}
	record, err := Read(dir, "old")
	record.Project = "/project"
	if text := record.Text(); err != nil || !strings.Contains(text, "package.json   protected (built in) (2 times)") || !strings.Contains(text, "allow  reviewer  Bash  ls") {
		t.Fatalf("got %s, %v", text, err)
	}
	_ = os.WriteFile(filepath.Join(dir, folders(dir)[0], denialsFile), []byte(`{"version":2}`), 0o600)
	if _, err := Read(dir, "old"); err == nil || !strings.Contains(err.Error(), "upgrade") {
		t.Errorf("got %v", err)
	}
}

func TestDigestNamesATargetOnceWhenHookAndKernelBothRefusedIt(t *testing.T) {
	text := Digest([]Entry{{Op: hookOp, Target: "/p/both"}, {Op: hookOp, Target: "/p/hook-only"}, {Op: "write", Target: "/p/both"}}, 0, "/p")
	if strings.Count(text, "both") != 1 || !strings.Contains(text, "write  both") || !strings.Contains(text, "hook-only") {
		t.Fatal(text)
	}
}
