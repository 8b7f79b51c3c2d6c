package host

import (
	"slices"
	"testing"

	"github.com/paddock-sandbox/paddock/runtime/internal/outside/view"
)

func TestSpareKeepsTheProjectOpenAndItsNeighboursClosed(t *testing.T) {
	list := func(string) []view.Entry { return []view.Entry{{Name: "app"}, {Name: "keys"}} }
	secrets := []string{"/etc/shadow", "/opt/site", "/opt/tool/.env"}
	for project, want := range map[string][]string{
		"/home/u/p":     secrets,
		"/etc":          secrets,
		"/opt/tool":     {"/etc/shadow", "/opt/site"},
		"/opt/site":     {"/etc/shadow", "/opt/tool/.env"},
		"/opt/site/app": {"/etc/shadow", "/opt/site/keys", "/opt/tool/.env"},
	} {
		if got := Spare(project, secrets, list); !slices.Equal(got, want) {
			t.Errorf("%s: got %q, want %q", project, got, want)
		}
	}
}
