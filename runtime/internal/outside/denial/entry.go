// Package denial records what a sandbox refused, and what the agents' hook decided,
// where the sandbox cannot reach it. A sandbox chooses how much it is refused and under
// which names, so everything here is bounded.
package denial

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"strconv"
	"strings"
	"time"

	"github.com/paddock-sandbox/paddock/policy"
)

// maxText bounds each stored string.
const maxText = 512

// Event is a refusal. A Count of 0 means once.
type Event struct {
	Op, Target string
	Decision   policy.Decision
	Count      int64
}

// Entry is one kind of refusal, and how often it happened.
type Entry struct {
	Op        string    `json:"op"`
	Target    string    `json:"target"`
	Rule      string    `json:"rule"`
	Protected bool      `json:"protected,omitempty"`
	Remedy    string    `json:"remedy,omitempty"`
	Count     int64     `json:"count"`
	First     time.Time `json:"first"`
}

// HookEvent is one decision of the agents' hook. It comes from inside the sandbox,
// so it shows that the hook was reached and proves nothing more.
type HookEvent struct {
	Time     time.Time `json:"time"`
	Role     string    `json:"role,omitempty"`
	Subagent string    `json:"subagent,omitempty"`
	Tool     string    `json:"tool"`
	Target   string    `json:"target,omitempty"`
	// Action is allow, ask or deny.
	Action policy.Action `json:"action"`
	Rule   string        `json:"rule,omitempty"`
	Reason string        `json:"reason,omitempty"`
	Remedy string        `json:"remedy,omitempty"`
}

// hookOp is the operation of the hook's refusals, whatever the tool.
const hookOp = "hook"

// refusal is a denied call as it is listed among the denials.
func (h HookEvent) refusal() Event {
	rule := h.Rule
	if h.Role != "" {
		rule = "role " + strconv.Quote(h.Role) + ": " + rule
	}
	target, _, more := strings.Cut(strings.TrimSpace(cmp.Or(h.Target, h.Tool)), "\n")
	if more {
		target += " …"
	}
	return Event{Op: hookOp, Target: target, Decision: policy.Decision{Rule: rule, Remedy: h.Remedy}}
}

// Clipped returns the event with its texts cut to the length that is stored.
func Clipped(h HookEvent) HookEvent {
	for _, text := range []*string{&h.Role, &h.Subagent, &h.Tool, &h.Target, (*string)(&h.Action), &h.Rule, &h.Reason, &h.Remedy} {
		*text = clip(*text)
	}
	return h
}

// clip shortens a text, keeping both ends, and keeps different texts different.
func clip(text string) string {
	if len(text) <= maxText {
		return strings.Clone(text)
	}
	sum := sha256.Sum256([]byte(text))
	const end = maxText/2 - 8
	return strings.ToValidUTF8(text[:end], "") + "…" + hex.EncodeToString(sum[:4]) + "…" + strings.ToValidUTF8(text[len(text)-end:], "")
}
