//go:build integration

package bench_test

import (
	"testing"
	"time"

	"github.com/paddock-sandbox/paddock/integration/bench/internal/figures"
)

// delegation times all that paddock adds around an agent. A script that answers at once takes the agent's
// place, since the real one's start varies by more than the figure.
func delegation(b *testing.B) []figures.Row {
	p := newProject(b)
	p.Write("~/bin/claude", "#!/bin/sh\n"+`echo '{"type":"result","subtype":"success","session_id":"s","result":"done"}'`+"\n")
	p.Setenv("PATH", p.Path("~/bin")+":"+p.Getenv("PATH"))
	p.Policy("[roles.dev]\nagent = 'claude'")
	medians := interleave(100, []string{native, figures.Paddock}, func(contender string, _ int) (float64, bool) {
		cmd := p.Program("claude")
		if contender == figures.Paddock {
			cmd = p.Command("delegate", "dev", "work")
		}
		began := time.Now()
		p.Run(cmd).OK().Prints("done")
		return milliseconds(time.Since(began)), true
	})
	return []figures.Row{against(native, "Delegate a task", "ms", figures.Target{Extra: 50}, medians)}
}
