package history

import (
	"maps"
	"testing"
)

func TestAJournalOfVersion1Opens(t *testing.T) {
	run, err := Find("testdata/runs-v1", "first")
	if err != nil {
		t.Fatal(err)
	}
	if run.Keeps != Everything || run.End == nil || run.End.ExitCode != 56 || run.End.Gate != "passed" {
		t.Errorf("got %+v, %+v", run, run.End)
	}
	if marks, err := run.Checkpoints(); err != nil || len(marks) != 1 || marks[0].Label != "half way" {
		t.Errorf("got %+v, %v", marks, err)
	}
	m := newModel(run, run.beginning())
	defer m.close()
	if err := m.read(); err != nil {
		t.Fatal(err)
	}
	before := map[string]string{}
	for name, s := range m.root.below(run.Project).kids {
		if before[name] = "absent"; s.base != nil {
			data, _ := m.contentOf(new(m.record(s.base.kept))).read(1 << 10)
			before[name] = string(data)
		}
	}
	if want := map[string]string{"edited": "old\n", "removed": "gone\n", "added": "absent"}; !maps.Equal(before, want) {
		t.Errorf("the run found %q, want %q", before, want)
	}
}
