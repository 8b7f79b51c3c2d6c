package egress

import (
	"context"
	"fmt"
	"net"

	"github.com/paddock-sandbox/paddock/policy"
)

// Refusal is something that the policy does not permit.
type Refusal struct {
	// Target is spelt as network.allow would have it.
	Target   string
	Decision policy.Decision
	// Program names the program that asked, or is "" if that cannot be told. It searches /proc,
	// and works until Config.Refused returns. The sandbox chooses the name.
	Program func() string
}

// refusal is a Refusal that stood.
type refusal struct {
	target   string
	decision policy.Decision
}

func (r *refusal) Error() string {
	text := fmt.Sprintf("the sandbox refused %s: %s", r.target, r.decision.Rule)
	if r.decision.Remedy != "" {
		text += "; " + r.decision.Remedy
	}
	return text
}

// judge calls decide until that permits, or Config.Refused lets the refusal stand.
func (p *Proxy) judge(ctx context.Context, target string, decide func() policy.Decision) error {
	for {
		d := decide()
		if d.Permits() {
			return nil
		}
		if !p.askAgain(ctx, target, d) {
			return &refusal{target, d}
		}
	}
}

// refuse is judge for a built-in rule, which no plan changes.
func (p *Proxy) refuse(ctx context.Context, target, rule string) error {
	d := builtInDenial(rule, "")
	p.askAgain(ctx, target, d)
	return &refusal{target, d}
}

// senderKey notes in a context where a datagram came from.
type senderKey struct{}

func (p *Proxy) askAgain(ctx context.Context, target string, d policy.Decision) bool {
	if p.config.Refused == nil {
		return false
	}
	r := Refusal{Target: target, Decision: d, Program: func() string { return "" }}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	// net/http dials under a context that outlives the client.
	if c, ok := ctx.Value(clientKey{}).(*client); ok {
		defer context.AfterFunc(c.ctx, cancel)()
		r.Program = func() string { return programAt(p.config.InitPID, c.RemoteAddr()) }
	} else if from, ok := ctx.Value(senderKey{}).(net.Addr); ok {
		r.Program = func() string { return programAt(p.config.InitPID, from) }
	}
	return p.config.Refused(ctx, r) && ctx.Err() == nil
}

func permitted() policy.Decision { return policy.Decision{Action: policy.Allow} }

func builtInDenial(rule, remedy string) policy.Decision {
	return policy.Decision{Action: policy.Deny, Rule: rule, Remedy: remedy}
}
