//go:build integration

package launch

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/paddock-sandbox/paddock/integration/internal/rig"
	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/runtime/sandbox"
)

func apiConfig(w *rig.World, command ...string) sandbox.Config {
	return sandbox.Config{Command: command, Dir: w.Project, Env: w.Env, Quiet: true}
}

func start(ctx context.Context, tb testing.TB, cfg sandbox.Config) *sandbox.Sandbox {
	tb.Helper()
	box, err := sandbox.Start(ctx, cfg)
	if err != nil {
		tb.Fatal(err)
	}
	return box
}

func TestAPIStartsProbesAndWaitsWithoutConfiningItsCaller(t *testing.T) {
	w := rig.New(t, rig.AsRoot)
	document, err := policy.Parse("inline", []byte("version = 1\nwrite.allow = [\"out\"]\n"))
	if err != nil {
		t.Fatal(err)
	}
	w.Mkdir("out")
	var output bytes.Buffer
	cfg := apiConfig(w, "sh", "-c", "cat > out/f; "+untilGo+"touch other || echo refused; exit 4")
	cfg.Policy, cfg.Stdin, cfg.Stdout, cfg.Stderr = document, strings.NewReader("input"), &output, &output
	box := start(t.Context(), t, cfg)

	if in, out := box.Probe(t.Context(), "out/x"), box.Probe(t.Context(), "other"); in.Outcome != "writable" || out.Outcome != "denied" {
		t.Errorf("probes gave %+v and %+v", in, out)
	}
	w.Write(w.Outside+"/callers", "the caller still writes anywhere")
	w.Write("go", "")
	report, err := box.Wait()
	if err != nil || report.ExitCode != 4 || !strings.Contains(output.String(), "refused") || w.Read("out/f") != "input" {
		t.Fatalf("Wait gave %+v, %v, with output %q", report, err, &output)
	}
	if dead := box.Probe(t.Context(), "out/x"); dead.Outcome != "unknown" {
		t.Errorf("a dead sandbox answered %+v", dead)
	}
}

func TestAPIStopsWithItsContext(t *testing.T) {
	w := rig.New(t, rig.AsRoot)
	ctx, cancel := context.WithCancel(t.Context())
	box := start(ctx, t, apiConfig(w, "sleep", "600"))
	cancel()
	if report, err := box.Wait(); err != nil || report.ExitCode != 143 {
		t.Fatalf("Wait gave %+v, %v", report, err)
	}
	if _, err := sandbox.Start(ctx, apiConfig(w, "touch", "ran")); err == nil || w.Exists("ran") {
		t.Fatal("a sandbox started after its context had ended")
	}
}

// footprint is what sandboxes could leave behind in and around this process.
func footprint(w *rig.World) string {
	descriptors, _ := os.ReadDir("/proc/self/fd")
	mounts, _ := os.ReadFile("/proc/self/mountinfo")
	sockets, _ := os.ReadFile("/proc/self/net/unix")
	return fmt.Sprintf("%d descriptors, %d mounts, %d sockets, processes %v, files %v", len(descriptors),
		bytes.Count(mounts, []byte("\n")), bytes.Count(sockets, []byte("\n")), descendants(os.Getpid()), runtimeFiles(w))
}

func TestManySandboxesLeaveNothing(t *testing.T) {
	w := rig.New(t, rig.AsRoot)
	runOne := func(command ...string) {
		box, err := sandbox.Start(t.Context(), apiConfig(w, command...))
		if err != nil {
			t.Error(err)
			return
		}
		if report, err := box.Wait(); err != nil || report.ExitCode != 0 {
			t.Errorf("Wait gave %+v, %v", report, err)
		}
	}
	runOne("true")
	before := footprint(w)

	const atOnce, inARow = 50, 1000
	var group sync.WaitGroup
	w.Mkdir("up")
	for i := range atOnce {
		group.Go(func() { runOne("sh", "-c", fmt.Sprintf("touch up/%d; until [ -e go ]; do sleep 0.5; done", i)) })
	}
	rig.Await(t, "all to run at once", func() bool {
		up, _ := os.ReadDir(w.Path("up"))
		return len(up) == atOnce || t.Failed()
	})
	w.Write("go", "")
	group.Wait()
	for i := 0; i < inARow && !t.Failed(); i++ {
		runOne("true")
	}
	// Closing a socket that a goroutine is reading finishes a moment later.
	for try := 0; footprint(w) != before && try < 100; try++ {
		time.Sleep(20 * time.Millisecond)
	}
	if after := footprint(w); after != before {
		t.Fatalf("before: %s\nafter:  %s", before, after)
	}
}

func TestAPIGivesTheCommandABlockingPipe(t *testing.T) {
	w := rig.New(t, rig.AsRoot)
	reader, writer, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer reader.Close()
	cfg := apiConfig(w, "grep", "flags", "/proc/self/fdinfo/1")
	cfg.Stdout = writer
	_, err = start(t.Context(), t, cfg).Wait()
	writer.Close()
	var flags int
	if _, scanErr := fmt.Fscanf(reader, "flags: %o", &flags); err != nil || scanErr != nil || flags&syscall.O_NONBLOCK != 0 {
		t.Fatalf("stdout has flags %#o: %v, %v", flags, err, scanErr)
	}
}
