// Package roster shows what the roles of a team are doing.
package roster

import (
	"cmp"
	"fmt"
	"time"

	"github.com/paddock-sandbox/paddock/internal/printable"
	"github.com/paddock-sandbox/paddock/runtime/sandbox"
)

// Lines gives a line to each role, and below it one to each of its tasks and to its latest reply.
func Lines(roles []sandbox.Role, now time.Time) (lines []string) {
	width, project := 0, ""
	for _, role := range roles {
		width = max(width, len(role.Role))
	}
	for _, role := range roles {
		if role.Project != project {
			project = role.Project
			lines = append(lines, "Roles in "+printable.Text(project))
		}
		live, state := "not live", "idle"
		if role.Live {
			live = "live"
		}
		if role.Busy != nil {
			state = "busy since " + role.Busy.Since.Local().Format(time.TimeOnly) + " (" + now.Sub(role.Busy.Since).Round(time.Second).String() + ")"
		}
		lines = append(lines, fmt.Sprintf("  %-*s  %-6s  %-8s  %s", width, role.Role, printable.Text(cmp.Or(role.Agent, "-")), live, state))
		if role.Busy != nil {
			lines = append(lines, taskLine("doing ", *role.Busy))
		}
		for _, task := range role.Queue {
			lines = append(lines, taskLine("queued", task))
		}
		if role.Summary != "" {
			lines = append(lines, "    said    "+role.Summary)
		}
	}
	return lines
}

func taskLine(label string, task sandbox.QueuedTask) string {
	return fmt.Sprintf("    %s  %s from %s: %s", label, task.ID, cmp.Or(task.From, "you"), task.Preview)
}
