package launch

import (
	"fmt"
	"slices"
	"testing"

	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/runtime/internal/wire"
)

// A full list makes the gate blame the run for the person's edits.
func TestScratchRepositoriesDoNotFillTheList(t *testing.T) {
	kept := t.TempDir()
	s := &gitActivity{plan: &policy.Plan{}}
	s.record(&wire.Events{Repositories: []string{kept}})
	for i := range maxRepositories + 10 {
		s.record(&wire.Events{Repositories: []string{fmt.Sprint(kept, "/", i, "/.git")}})
	}
	if len(s.repositories) > maxRepositories || !slices.Contains(s.repositories, kept) {
		t.Errorf("%d entries, starting with %q", len(s.repositories), s.repositories[0])
	}
}
