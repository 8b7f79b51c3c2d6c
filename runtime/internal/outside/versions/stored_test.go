package versions

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// The fixture's second entry was cut short by a kill.
func TestARecordOfVersion1Opens(t *testing.T) {
	sum, err := readRecord("testdata/record-v1.jsonl")
	must(t, err)
	if !maps.Equal(sum.commits, map[string]judged{"c1": {Passed, 1}, "c2": {Reported, 1}}) || !maps.Equal(sum.foreign, map[string]int64{"m2": 1}) ||
		!sum.isFetched["c3"] || !sum.unlisted || len(sum.unread) != 1 || !slices.Equal(sum.doubted, []string{"c5"}) {
		t.Errorf("got %+v", sum)
	}
}

// abandon leaves a log as a killed launcher of /home/user/project would.
func abandon(t *testing.T, log string) Options {
	options := Options{Dir: t.TempDir()}
	must(t, os.Mkdir(options.openDir(), 0o700))
	must(t, os.WriteFile(filepath.Join(options.openDir(), shortHash("/home/user/project")+"-1"+logSuffix), []byte(log), 0o600))
	return options
}

func TestAKilledRunOfVersion1IsFoundOnce(t *testing.T) {
	log, err := os.ReadFile("testdata/open-v1.jsonl")
	must(t, err)
	options := abandon(t, string(log))
	find := func(project string) *Store {
		s, err := Abandoned(project, options)
		must(t, err)
		return s
	}
	if find("/home/user/other") != nil {
		t.Fatal("another project got the run")
	}
	s := find("/home/user/project/sub")
	if s == nil || find("/home/user/project") != nil {
		t.Fatal("exactly one launch must get the run")
	}
	const manifest = "/home/user/project/package.json"
	if !s.protected(manifest) || len(s.Repositories()) != 1 || !slices.Contains(s.Paths(), manifest) || s.Journal() == "" {
		t.Errorf("got %+v", s.start)
	}
	s.Close()
	s = find("/home/user/project")
	s.Done()
	s.Close()
	if find("/home/user/project") != nil {
		t.Error("the run was found after its verdict")
	}
}

func TestALogThatCannotBeReadSaysWhatToDo(t *testing.T) {
	for log, want := range map[string]string{`{"version":2}` + "\n": "upgrade paddock", "damaged\n": "then remove"} {
		if _, err := Abandoned("/home/user/project", abandon(t, log)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v", log, err)
		}
	}
}
