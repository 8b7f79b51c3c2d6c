package desk

import (
	"context"
	"sync"
	"time"

	"github.com/paddock-sandbox/paddock/runtime/internal/outside/history"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/questions"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/state"
)

const (
	lookEvery = 200 * time.Millisecond
	// changesPerLook keeps a build that writes thousands of files from burying the questions.
	changesPerLook = 20
)

// Watch yields the events of the sandbox that the Config names, or else of all, also those that start later.
// The channel is closed when ctx ends, or the named sandbox does.
func (d *Desk) Watch(ctx context.Context) (<-chan questions.Event, error) {
	events := make(chan questions.Event)
	if d.cfg.Name != "" {
		go func() {
			defer close(events)
			d.follow(ctx, d.running[0], events)
		}()
		return events, nil
	}
	announced, err := questions.Announce(d.dirs)
	if err != nil {
		return nil, err
	}
	go func() {
		defer close(events)
		var following sync.WaitGroup
		defer following.Wait()
		defer announced.Close()
		for known := map[string]time.Time{}; ctx.Err() == nil; pause(ctx) {
			running, err := d.dirs.Live()
			if err != nil {
				continue
			}
			now := map[string]time.Time{}
			for _, r := range running {
				if now[r.Name] = r.Started; !known[r.Name].Equal(r.Started) {
					following.Go(func() { d.follow(ctx, r, events) })
				}
			}
			known = now
		}
	}()
	return events, nil
}

func pause(ctx context.Context) {
	select {
	case <-time.After(lookEvery):
	case <-ctx.Done():
	}
}

// follow sends one sandbox's events, from its start to its end.
func (d *Desk) follow(ctx context.Context, r state.Record, to chan<- questions.Event) {
	send := func(event questions.Event) {
		event.Sandbox = r.Name
		select {
		case to <- event:
		case <-ctx.Done():
		}
	}
	send(questions.Event{Type: questions.Start})
	defer send(questions.Event{Type: questions.End})

	sendChanges := func() {}
	if d.sandbox(r).AwaitEndpoint(ctx) {
		if run, err := history.Find(d.dirs.Project(r.Project).Runs(), r.Name); err == nil {
			journal := run.Follow()
			defer journal.Close()
			sendChanges = func() {
				touches, _ := journal.Latest(changesPerLook)
				for _, touch := range touches {
					send(questions.Event{Type: questions.Changed, Change: &questions.Change{Time: touch.Time, Verb: touch.Verb, Path: touch.Path}})
				}
			}
		}
	}
	defer sendChanges()
	tick := time.NewTicker(lookEvery)
	defer tick.Stop()
	// The launcher drops a watcher that falls behind. It then starts again, with the open questions.
	for ; ctx.Err() == nil && d.dirs.Running(r.Name, r.Started); pause(ctx) {
		events, err := d.sandbox(r).Events(ctx)
		for open := err == nil; open; {
			var event questions.Event
			select {
			case <-tick.C:
				sendChanges()
			case event, open = <-events:
				if open && event.Type != questions.End {
					send(event)
				}
			}
		}
	}
}
