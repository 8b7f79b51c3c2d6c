package launch

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/paddock-sandbox/paddock/internal/printable"
	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/draft"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/home"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/state"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/toolchain"
	"github.com/paddock-sandbox/paddock/runtime/internal/wire"
)

// makeTemp makes the host folders that hold the sandbox's temporary files.
func (r *Run) makeTemp(context.Context) error {
	folders := r.draft.TempFolders()
	if len(folders) == 0 {
		return nil
	}
	err := os.Mkdir(r.draft.TempRoot, 0o700)
	if r.Plan().Enforcement().Mounts {
		folders = slices.DeleteFunc(folders, func(folder state.Place) bool { return folder.Inside == draft.Shm })
	} else if err == nil {
		err = os.Mkdir(filepath.Join(r.draft.TempRoot, wire.EmptyFolder), 0o500)
	}
	for _, folder := range folders {
		if err == nil {
			err = os.Mkdir(folder.Host, 0o700)
		}
		if err == nil {
			// Programs check for the usual mode. The folder above keeps other users out.
			err = os.Chmod(folder.Host, 0o777|os.ModeSticky)
		}
	}
	if err != nil {
		return fmt.Errorf("cannot make the sandbox's temp folder: %w\n  Set TMPDIR to a folder that you can write", err)
	}
	r.init.Process.LeaveTemp(r.draft.TempRoot)
	r.whileInitBuilds(func() error {
		// Listing the live runs removes the folders of those that were killed together with their init.
		_, _ = r.draft.Site.Dirs.Live()
		return nil
	})
	return nil
}

// furnishHome gives the private HOME the person's tool settings, the host's caches, and links to granted folders.
func (r *Run) furnishHome(context.Context) error {
	d, plan := r.draft, r.Plan()
	if err := r.instruct(); err != nil {
		return err
	}
	for _, path := range d.Tools.Refused {
		r.warnings = append(r.warnings, printable.Text(path)+" is not shown as a cache: name a folder that holds only one tool's downloads, outside the project")
	}
	r.layCaches()
	r.whileInitBuilds(func() error {
		err := d.Tools.Prepare(toolchain.Home{
			Place: state.Place{Host: d.Layout.Home.Host, Inside: d.HomeVariable()}, Caches: d.Caches(),
			Covered: func(name string) bool {
				path := filepath.Join(plan.Home, name)
				return plan.HomeInPlace && plan.Check(policy.Read, path).Permits() && !plan.InPrivate(path)
			},
		})
		if err != nil {
			r.warnings = append(r.warnings, "some of your tools' settings are missing inside: "+printable.Text(err.Error()))
		}
		links, warnings := home.Link(plan, d.Layout.Home.Host)
		r.warnings = append(r.warnings, warnings...)
		r.onRelease(func() error {
			for _, warning := range links.Replaced() {
				r.say("%s", warning)
			}
			if plan.HomeInPlace {
				home.Tidy(d.Layout.Home.Host, plan.Home, r.mounts.list(), r.use)
			}
			return links.Close(r.use)
		})
		return nil
	})
	return nil
}

// layCaches readies the layers that take what the sandbox adds to the host's caches. A cache for which that fails is left out.
func (r *Run) layCaches() {
	caches := r.draft.Caches()
	if len(caches) == 0 || !r.Plan().Enforcement().Mounts {
		return
	}
	r.onEvents(func(events *wire.Events) {
		if events.Notice != "" {
			r.say("%s", events.Notice)
		}
	})
	layers, claimErr := home.ClaimLayers(r.draft.Layout.Home.Host, r.Plan().Home)
	if claimErr == nil {
		r.onRelease(layers.Close)
		r.setup.Layers = layers.Layers
	}
	for _, c := range caches {
		err := claimErr
		if err == nil {
			err = layers.Prepare(c)
		}
		if err != nil {
			r.warnings = append(r.warnings, printable.Text(fmt.Sprintf("the downloads in %s are missing inside: %v", c.Host, err)))
			r.setup.Mounts = slices.DeleteFunc(r.setup.Mounts, func(m wire.Mount) bool { return m.Kind == wire.Cache && m.Source == c.Host })
		}
	}
}
