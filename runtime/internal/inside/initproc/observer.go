package initproc

import (
	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/runtime/internal/inside/broker"
	"github.com/paddock-sandbox/paddock/runtime/internal/inside/hardlink"
	"github.com/paddock-sandbox/paddock/runtime/internal/inside/record"
	"github.com/paddock-sandbox/paddock/runtime/internal/wire"
)

// observer is the broker's one observer. All that must know of a change or a refusal is called from here.
type observer struct {
	events   *events
	plan     func() *policy.Plan
	recorder func() *record.Recorder
	names    hardlink.Names
}

func (o *observer) Before(c *broker.Change) error {
	if err := o.names.Before(c, o.plan(), o.recorder()); err != nil {
		return err
	}
	// Last, because nothing may fail the change between this and After.
	err := o.recorder().Before(c)
	if err != nil {
		o.names.After(c, err)
	}
	return err
}

func (o *observer) After(c *broker.Change, err error) {
	o.recorder().After(c, err)
	o.names.After(c, err)
}

func (o *observer) Refused(r broker.Refusal) {
	o.events.refused(wire.Denial{Op: r.Op, Target: r.Target, Decision: r.Decision, Program: r.Program})
}
