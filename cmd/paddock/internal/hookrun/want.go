package hookrun

import (
	"context"
	"strings"
	"time"

	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/projectors/hook"
	"github.com/paddock-sandbox/paddock/runtime/sandbox"
)

// answerPatience is a little more than the launcher waits for a person who is watching.
const answerPatience = 33 * time.Second

// askPerson makes questions of the paths that a call names and the sandbox lacks. It reports whether
// the person opened any. A call that is refused for another reason asks nothing.
func askPerson(enclosure *sandbox.Enclosure, agent string, verdict hook.Verdict) (opened bool) {
	if enclosure == nil || len(verdict.Wanted) == 0 || verdict.Action == policy.Deny && !strings.HasPrefix(verdict.Rule, "no rule") {
		return false
	}
	ctx, cancel := context.WithTimeout(context.Background(), answerPatience)
	defer cancel()
	// Without an answer the verdict stands, and so does the fence.
	opened, _ = enclosure.Want(ctx, strings.TrimSpace(agent+" "+verdict.Tool), verdict.Wanted)
	return opened
}
