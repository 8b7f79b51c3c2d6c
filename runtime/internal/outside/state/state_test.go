package state

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func testDirs(t *testing.T) Dirs {
	t.Helper()
	dirs, err := Locate([]string{"HOME=" + t.TempDir(), "XDG_STATE_HOME=relative"})
	if err != nil {
		t.Fatal(err)
	}
	return dirs
}

func TestLocate(t *testing.T) {
	if dirs := testDirs(t); dirs.State != dirs.Home+"/.local/state/paddock" || dirs.Runtime != dirs.State+"/run" {
		t.Errorf("got %+v", dirs)
	}
	if _, err := Locate([]string{"HOME="}); err == nil || !strings.Contains(err.Error(), "HOME") {
		t.Errorf("no HOME gave %v", err)
	}
}

// The folder's name is part of the format: another one would lose the project's state.
func TestVersion1StateOpens(t *testing.T) {
	dirs := testDirs(t)
	if err := os.CopyFS(dirs.State, os.DirFS("testdata/v1")); err != nil {
		t.Fatal(err)
	}
	project := dirs.Project("/src/my project")
	list, err := dirs.Stored()
	if err != nil || len(list) != 1 || list[0].Project != project {
		t.Fatalf("got %+v, %v; want %+v", list, err, project)
	}
	if record, ok := dirs.read("build"); !ok || record.Program != "claude" || record.Project != project.Root || record.Started.IsZero() {
		t.Fatalf("the live record is %+v", record)
	}
	if live, err := dirs.Live(); err != nil || len(live) != 0 {
		t.Fatalf("an entry that nobody holds is listed: %v, %v", live, err)
	}
}

func TestFutureStateIsRefusedAndKept(t *testing.T) {
	project := testDirs(t).Project("/p")
	const future = `{"version": 2}`
	if err := WriteFile(project.record(), []byte(future), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := project.Use(); err == nil || !strings.Contains(err.Error(), "upgrade") {
		t.Fatalf("got %v", err)
	}
	if content, _ := os.ReadFile(project.record()); string(content) != future {
		t.Fatalf("the record became %s", content)
	}
}

func TestASandboxOfAFutureReleaseIsNamed(t *testing.T) {
	dirs := testDirs(t)
	entry, err := dirs.Claim(Record{Name: "next"})
	if err != nil {
		t.Fatal(err)
	}
	if live, err := dirs.Live(); err != nil || len(live) != 1 {
		t.Fatalf("got %v, %v", live, err)
	}
	if err := os.WriteFile(dirs.liveFile("next"), []byte(`{"pid": "changed", "version": 2}`), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := dirs.Live(); err == nil || !strings.Contains(err.Error(), "upgrade") {
		t.Fatalf("got %v", err)
	}
	if err := entry.Release(); err != nil {
		t.Fatal(err)
	}
}

func TestANameHasOneHolder(t *testing.T) {
	dirs, started := testDirs(t), time.Now()
	entry, err := dirs.Claim(Record{Name: "a", Started: started})
	if err != nil {
		t.Fatal(err)
	}
	if _, err := dirs.Claim(Record{Name: "a"}); err == nil {
		t.Fatal("a name was claimed twice")
	}
	if !dirs.Running("a", started) || dirs.Running("a", started.Add(time.Second)) {
		t.Fatal("Running does not tell this holder of the name from another")
	}
	if err := entry.Release(); err != nil {
		t.Fatal(err)
	}
	if left, _ := filepath.Glob(dirs.Runtime + "/*"); dirs.Running("a", started) || len(left) > 0 {
		t.Fatalf("left behind: %v", left)
	}
}

func TestCheckName(t *testing.T) {
	for name, ok := range map[string]bool{"a": true, "job-1.b_c": true, "": false, "..": false, "-a": false, "a/b": false, "a b": false, strings.Repeat("a", 49): false} {
		if (CheckName(name) == nil) != ok {
			t.Errorf("CheckName(%q) is not %v", name, ok)
		}
	}
}
