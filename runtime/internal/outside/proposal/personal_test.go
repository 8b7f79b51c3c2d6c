package proposal

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/paddock-sandbox/paddock/internal/tree"
)

func TestAPatchAppliesToTheFileAsItIsByThen(t *testing.T) {
	home, store := t.TempDir(), Open(t.TempDir())
	stored, err := os.ReadFile("testdata/patch-v2.json")
	must(t, err)
	must(t, os.WriteFile(store.file("1a2b3c4d"), stored, 0o600))
	old, err := store.Get("1a2b3c4d")
	must(t, err)
	changes, err := old.changes()
	must(t, err)

	file := filepath.Join(home, "state.json")
	_, err = store.Patch(file, changes)
	must(t, err)
	id, err := store.Patch(file, []tree.Change{{Keys: []string{"servers", "second"}, Value: "too"}})
	must(t, err)
	p, err := store.Get(id)
	must(t, err)
	must(t, os.WriteFile(file, []byte(`{"count": 12345678901234567890, "servers": {"old": {"command": "gone"}}}`), 0o600))
	if diff, obstacle := p.Review(); obstacle != "" || !strings.Contains(diff, `"gone"`) || !strings.Contains(diff, `"run"`) || strings.Contains(diff, "count") {
		t.Errorf("got %s%s", diff, obstacle)
	}
	_, err = store.Apply(p.ID)
	must(t, err)
	data, err := os.ReadFile(file)
	must(t, err)
	if got := strings.Join(strings.Fields(string(data)), ""); got != `{"count":12345678901234567890,"servers":{"new":{"command":"run"},"second":"too"}}` {
		t.Errorf("got %s", got)
	}
}
