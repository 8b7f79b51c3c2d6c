//go:build integration

package network

import (
	"fmt"
	"strings"
	"testing"

	"github.com/paddock-sandbox/paddock/integration/internal/rig"
)

func TestARefusedLookupBecomesAQuestion(t *testing.T) {
	rig.Modes(t, func(t *testing.T, w *rig.World) {
		rig.Must(t, serveDNS())
		name := "asked" + w.Dir[strings.LastIndex(w.Dir, "/")+1:] + ".far.test"
		wait := w.Start(w.ShCommand(fmt.Sprintf("getent hosts %s || echo unknown; touch up; until [ -e go ]; do sleep 0.02; done; getent hosts %[1]s", name)))
		w.AwaitFile("up")
		w.Paddock("questions", "--json").OK().Prints(`"net"`, name+":443")
		if wasAskedFor(name) {
			t.Error("the host's DNS server was asked for a refused name")
		}
		w.Paddock("allow", "1").OK()
		w.Write("go", "")
		wait().OK().Prints("unknown", name)
	})
}

func TestAProgramWithNoEnvironmentReachesAnAllowedName(t *testing.T) {
	rig.Modes(t, func(t *testing.T, w *rig.World) {
		rig.Must(t, serveDNS())
		s := plainSite(t, remote, hello)
		script := fmt.Sprintf("URL=http://a.far.test:%d; env -i /usr/bin/curl -sS $URL; env -i %s get $URL; true", s.port, rig.Self())
		w.Sh(script).Says("a.far.test:443").Hides("hello")
		w.Policy(allow(s.port, "a.far.test"))
		if result := w.Sh(script); strings.Count(result.Stdout, "hello from a.far.test") != 2 {
			t.Fatal(result)
		}
	})
}
