// Command matrix boots Debian's kernels under QEMU and runs the enforcement
// tests in each. Run it from the top of the checkout; `make matrix` does.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/paddock-sandbox/paddock/integration/internal/guest"
	"github.com/paddock-sandbox/paddock/integration/matrix/internal/machine"
)

const here = "integration/matrix"

type options struct {
	cache, only, payload string
	tests                map[string]string
	jobs                 int
	patience             time.Duration
	verbose              bool
}

func main() {
	o := options{tests: map[string]string{}}
	flag.StringVar(&o.cache, "cache", "", "keep the unpacked kernels in this `folder`")
	flag.StringVar(&o.only, "guests", "", "boot only the guests whose whole name matches this `pattern`")
	flag.StringVar(&o.payload, "payload", "", "boot nothing, and build what the Vagrant boxes run into this `folder`")
	flag.IntVar(&o.jobs, "jobs", runtime.NumCPU(), "guests at a time")
	flag.DurationVar(&o.patience, "timeout", 10*time.Minute, "for one guest")
	flag.BoolVar(&o.verbose, "v", false, "print the output of guests that pass too")
	flag.Func("tests", "run `package=pattern` in place of the guests' own tests; repeatable", func(value string) error {
		name, pattern, _ := strings.Cut(value, "=")
		o.tests[name] = pattern
		_, err := regexp.Compile(pattern)
		return err
	})
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, o)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "matrix:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, o options) error {
	if o.payload != "" {
		boxes, err := o.choose("boxes")
		if err != nil {
			return err
		}
		return buildPayload(ctx, o.payload, "amd64", boxes)
	}
	if o.cache == "" || o.jobs < 1 {
		return errors.New("-cache must name a folder and -jobs be at least 1; `make matrix` sets them")
	}
	guests, err := o.choose("guests")
	if err != nil {
		return err
	}
	work, err := os.MkdirTemp("", "paddock-matrix-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(work)
	cache, err := filepath.Abs(o.cache)
	if err != nil {
		return err
	}
	archives := map[string]archive{}
	for _, m := range guests {
		archives[m.Arch] = archive{guest.Archive{Cache: cache, Work: filepath.Join(work, m.Arch), Arch: m.Arch}}
	}
	for arch, debian := range archives {
		alike := slices.DeleteFunc(slices.Clone(guests), func(m *machine.Machine) bool { return m.Arch != arch })
		if err := debian.fetch(ctx, alike); err != nil {
			return err
		}
		if err := buildDisk(ctx, debian, alike); err != nil {
			return err
		}
	}
	if failed := o.bootAll(ctx, archives, guests); len(failed) > 0 {
		return fmt.Errorf("failed on %s", strings.Join(failed, ", "))
	}
	if len(o.tests) == 0 {
		fmt.Print("\n", machine.Table(guests))
	}
	return nil
}

// choose returns the machines to test, each with the tests to run.
func (o options) choose(folder string) ([]*machine.Machine, error) {
	only, err := regexp.Compile("^(" + o.only + ")$")
	if err != nil {
		return nil, err
	}
	all, err := machine.LoadAll(filepath.Join(here, folder))
	if err != nil {
		return nil, err
	}
	chosen := slices.DeleteFunc(all, func(m *machine.Machine) bool { return o.only != "" && !only.MatchString(m.Name) })
	if len(chosen) == 0 {
		return nil, fmt.Errorf("no file in %s/%s is named %s", here, folder, o.only)
	}
	for _, m := range chosen {
		if m.Tests == nil {
			m.Tests = map[string]string{}
		}
		m.Tests[machine.Enforce] = "."
		if len(o.tests) > 0 {
			m.Tests = o.tests
		}
	}
	return chosen, nil
}

func (o options) bootAll(ctx context.Context, archives map[string]archive, guests []*machine.Machine) (failed []string) {
	// The longest go first, so that no core waits at the end.
	queue := slices.Clone(guests)
	slices.SortStableFunc(queue, func(a, b *machine.Machine) int { return len(b.Tests) - len(a.Tests) })
	var reporting sync.Mutex
	var running sync.WaitGroup
	slots := make(chan struct{}, o.jobs)
	for _, guest := range queue {
		slots <- struct{}{}
		running.Go(func() {
			defer func() { <-slots }()
			ctx, cancel := context.WithTimeout(ctx, o.patience)
			defer cancel()
			debian := archives[guest.Arch]
			began, kernel := time.Now(), debian.kernel(guest.Suite)
			output, err := boot(ctx, guest, debian)
			reporting.Lock()
			defer reporting.Unlock()
			if err != nil || o.verbose {
				fmt.Print(output)
			}
			status := "ok  "
			if err != nil {
				fmt.Println(err)
				status, failed = "FAIL", append(failed, guest.Name)
			}
			fmt.Printf("%s  %-18s  %-28s  %v\n", status, guest.Name, kernel.Release(), time.Since(began).Round(time.Second))
		})
	}
	running.Wait()
	return failed
}
