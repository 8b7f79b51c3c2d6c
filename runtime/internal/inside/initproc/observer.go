package initproc

import (
	"github.com/paddock-sandbox/paddock/internal/gitpath"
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
	plan := o.plan()
	for _, e := range [...]*broker.Entry{c.Entry, c.From} {
		if e != nil && gitpath.MayHoldRefs(plan.Project, plan.GitDirs, e.Path) {
			o.events.refFile(e.Path)
		}
	}
	for _, path := range c.Carried {
		if gitpath.MayHoldRefs(plan.Project, plan.GitDirs, path) {
			o.events.refFile(path)
		}
	}
	if err := o.names.Before(c, plan, o.recorder()); err != nil {
		return err
	}
	// Last, because nothing may fail the change between this and After.
	return o.recorder().Before(c)
}

func (o *observer) After(c *broker.Change, err error) {
	o.recorder().After(c, err)
	if err != nil {
		return
	}
	o.names.After(c)
	if c.Entry.Private() {
		return
	}
	switch c.Op {
	case broker.Create, broker.Link, broker.Rename:
		o.appeared(c.Entry.Path)
	case broker.Exchange:
		o.appeared(c.Entry.Path, c.From.Path)
	}
	o.appeared(c.Carried...)
}

func (o *observer) appeared(paths ...string) {
	for _, path := range paths {
		if gitpath.MayMakeRepository(path) {
			o.events.repository(path)
		}
	}
}

func (o *observer) Refused(r broker.Refusal) {
	o.events.refused(wire.Denial{Op: r.Op, Target: r.Target, Decision: r.Decision, Program: r.Program})
}
