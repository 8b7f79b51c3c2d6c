package team

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"golang.org/x/sys/unix"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// waitsForCancel is a task that lasts as long as it is let.
func waitsForCancel(ctx context.Context, _ Ticket, _ string) Result {
	<-ctx.Done()
	return Result{Status: Failed}
}

func TestEachRoleTakesItsTasksOneAtATimeInOrder(t *testing.T) {
	queue, open := Queue(t.TempDir()), make(chan struct{})
	var mutex sync.Mutex
	seen, want := map[string][]string{}, map[string][]string{}
	perform := func(_ context.Context, task Ticket, text string) Result {
		<-open
		for _, moment := range []string{"begin ", "end "} {
			mutex.Lock()
			seen[task.Role] = append(seen[task.Role], moment+text)
			mutex.Unlock()
			must(queue.Tickets())
		}
		return Result{Status: Done, Reply: text}
	}
	// Two callers, as two launchers are.
	desks := []*Desk{{Queue: queue, Perform: perform}, {Queue: queue, Perform: perform}}
	var ids []string
	for i := range 200 {
		role, text := fmt.Sprint("role", i%5), fmt.Sprint(i)
		ids = append(ids, must(desks[i%2].Start(role, text)))
		want[role] = append(want[role], "begin "+text, "end "+text)
	}
	close(open)
	for i, id := range ids {
		if result := must(desks[i%2].Collect(t.Context(), id)); result.Reply != fmt.Sprint(i) {
			t.Fatalf("task %d: %+v", i, result)
		}
	}
	for role := range want {
		if !slices.Equal(seen[role], want[role]) {
			t.Errorf("%s: %v", role, seen[role])
		}
	}
	if left := must(os.ReadDir(string(queue))); len(left) > 0 {
		t.Errorf("left behind: %v", left)
	}
}

func TestCancelledAndDeadTasksHoldNobodyUp(t *testing.T) {
	queue := Queue(t.TempDir())
	dead := must(queue.join(Ticket{ID: "dead", Role: "dev"}))
	desk := &Desk{Queue: queue, Perform: func(ctx context.Context, task Ticket, text string) Result {
		if text == "slow" {
			return waitsForCancel(ctx, task, text)
		}
		return Result{Status: Done}
	}}
	slow, skipped, last := must(desk.Start("dev", "slow")), must(desk.Start("dev", "skipped")), must(desk.Start("dev", "last"))
	dead.file.Close() // as when its launcher is killed
	for _, id := range []string{skipped, slow} {
		if result := must(desk.Cancel(id)); result.Status != Cancelled {
			t.Errorf("%+v", result)
		}
	}
	if result := must(desk.Collect(t.Context(), last)); result.Status != Done {
		t.Errorf("%+v", result)
	}
}

func TestLimitsAreNamed(t *testing.T) {
	desk := &Desk{Queue: Queue(t.TempDir()), Perform: waitsForCancel}
	defer desk.Close()
	for range maxQueued {
		must(desk.Start("dev", "work"))
	}
	must(desk.Start("qa", strings.Repeat("x", MaxText)))
	deep := &Desk{Queue: desk.Queue, Chain: []string{"a", "b", "c", "d", "e"}}
	for want, start := range map[string]func() (string, error){
		"is full": func() (string, error) { return desk.Start("dev", "work") },
		"empty":   func() (string, error) { return desk.Start("qa", " \n") },
		"1 MiB":   func() (string, error) { return desk.Start("qa", strings.Repeat("x", MaxText+1)) },
		"depth":   func() (string, error) { return deep.Start("qa", "work") },
	} {
		if _, err := start(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}

func TestCyclesAreFoundAcrossChains(t *testing.T) {
	// The person asked both a and b, and a has asked b.
	others := []Ticket{{ID: "1", Role: "a"}, {ID: "2", Role: "b"}, {ID: "3", Role: "b", Run: "1", Chain: []string{"a"}}}
	for want, task := range map[string]Ticket{
		"a b a": {Role: "a", Run: "2", Chain: []string{"b"}},
		"b b":   {Role: "b", Run: "2", Chain: []string{"b"}},
		"":      {Role: "a", Run: "a run that the person started as b", Chain: []string{"b"}},
	} {
		if got := strings.Join(cycle(task, others), " "); got != want {
			t.Errorf("%+v: got %q, want %q", task, got, want)
		}
	}
}

func TestVersion1TicketOpens(t *testing.T) {
	queue := Queue(t.TempDir())
	if err := os.WriteFile(queue.path(0), must(os.ReadFile(filepath.Join("testdata", "ticket-v1.json"))), 0o600); err != nil {
		t.Fatal(err)
	}
	held := must(os.Open(queue.path(0)))
	defer held.Close()
	if err := flock(held, unix.LOCK_EX); err != nil {
		t.Fatal(err)
	}
	if got := must(queue.Tickets()); len(got) != 1 || got[0].Role != "dev" || got[0].Chain[0] != "lead" || got[0].Preview != "fix the login" {
		t.Errorf("%+v", got)
	}
}
