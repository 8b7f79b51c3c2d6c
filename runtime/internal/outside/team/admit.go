package team

import (
	"fmt"
	"slices"
	"strings"

	"github.com/paddock-sandbox/paddock/internal/printable"
)

// admit says why a task may not join those that are there.
func admit(task Ticket, others []Ticket) error {
	if loop := cycle(task, others); loop != nil {
		return fmt.Errorf("that would be a cycle (%s), in which each role waits for the next; do this part yourself, or say in your reply that it is needed",
			printable.Text(strings.Join(loop, " -> ")))
	}
	if len(task.Chain) > maxDepth {
		return fmt.Errorf("a task may be handed on %d times at most, which is the limit of depth; do this part yourself", maxDepth)
	}
	queued := 0
	for _, other := range others {
		if other.Role == task.Role {
			queued++
		}
	}
	if queued >= maxQueued {
		return fmt.Errorf("the queue of %q is full, with %d tasks; wait for some to end", task.Role, maxQueued)
	}
	return nil
}

// cycle returns the roles that would wait for each other, if any would. They can belong to several chains.
func cycle(task Ticket, others []Ticket) []string {
	if at := slices.Index(task.Chain, task.Role); at >= 0 {
		return append(slices.Clone(task.Chain[at:]), task.Role)
	}
	running, askedBy := map[string]string{}, map[string]string{}
	for _, other := range slices.Backward(others) {
		running[other.Role], askedBy[other.ID] = other.ID, other.Run
	}
	waiting := map[string]bool{}
	for run := task.Run; run != "" && !waiting[run]; run = askedBy[run] {
		waiting[run] = true
	}
	// A task waits for the one that its role runs, and that for the tasks which it asked for.
	seen := map[string]bool{"": true}
	var follow func(way []string) []string
	follow = func(way []string) []string {
		run := running[way[len(way)-1]]
		if waiting[run] {
			return append(way, task.Role)
		}
		if seen[run] {
			return nil
		}
		seen[run] = true
		for _, other := range others {
			if other.Run != run {
				continue
			}
			if loop := follow(append(slices.Clone(way), other.Role)); loop != nil {
				return loop
			}
		}
		return nil
	}
	return follow([]string{task.Role})
}
