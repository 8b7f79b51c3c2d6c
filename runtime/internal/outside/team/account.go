package team

import (
	"fmt"
	"strings"
	"sync"

	"github.com/paddock-sandbox/paddock/internal/printable"
)

const (
	listedTasks = 20
	tailBytes   = 4 << 10
)

// Account lists a run's tasks for its last lines.
func Account(tasks []Result) string {
	if len(tasks) == 0 {
		return ""
	}
	var text strings.Builder
	text.WriteString("paddock: delegated (paddock diff --run TASK, paddock undo --run TASK)\n")
	shown, width := tasks[max(len(tasks)-listedTasks, 0):], 0
	for _, task := range shown {
		width = max(width, len(task.Role))
	}
	if earlier := len(tasks) - len(shown); earlier > 0 {
		fmt.Fprintf(&text, "  %d earlier, which `paddock ps --all` lists\n", earlier)
	}
	for _, task := range shown {
		fmt.Fprintf(&text, "  %s  %-*s  %-11s  %s\n", task.ID, width, task.Role, task.Status, clip(task.Preview, 40))
	}
	return text.String()
}

// Tail keeps the end of what a task's sandbox wrote to stderr, which says why it failed.
type Tail struct {
	mutex sync.Mutex
	text  []byte
}

func (t *Tail) Write(more []byte) (int, error) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	t.text = append(t.text, more...)
	t.text = t.text[max(len(t.text)-tailBytes, 0):]
	return len(more), nil
}

// String is safe to print.
func (t *Tail) String() string {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	return printable.Lines(strings.TrimSpace(string(t.text)))
}
