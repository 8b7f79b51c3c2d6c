package instruct

import (
	"os"
	"path/filepath"
	"slices"

	"github.com/paddock-sandbox/paddock/internal/abspath"
	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/draft"
	"github.com/paddock-sandbox/paddock/runtime/internal/wire"
)

// privateMounts are the private HOME, the host's caches in it, and the temporary folders.
func privateMounts(d *draft.Draft) []wire.Mount {
	home := d.HomeInside()
	mounts := []wire.Mount{{Kind: wire.Home, Path: home, Source: d.Layout.Home.Host}}
	if d.Plan.HomeInPlace {
		// Its other name, which holds however a run is laid out, is what paddock's own files and earlier runs record.
		mounts = append(mounts, wire.Mount{Kind: wire.Link, Path: d.Layout.Home.Inside, Source: home})
		mounts = append(mounts, absentGrants(d.Plan)...)
	}
	for _, c := range d.Caches() {
		// One name is where the host's tools recorded it, and the other where the sandbox's look for it.
		mounts = append(mounts, wire.Mount{Kind: wire.Cache, Path: c.Host, Source: c.Host})
		if usual := filepath.Join(home, c.Name); c.Name != "" && usual != c.Host {
			mounts = append(mounts, wire.Mount{Kind: wire.Cache, Path: usual, Source: c.Host})
		}
	}
	for _, folder := range d.TempFolders() {
		if folder.Inside == draft.Shm {
			folder.Host = "" // shared memory belongs in memory
		}
		mounts = append(mounts, wire.Mount{Kind: wire.Scratch, Path: folder.Inside, Source: folder.Host})
	}
	return mounts
}

// homeRules are Landlock's for HOME at its real path and for the caches. A right on a folder covers all
// that is mounted below it, the project included. So where there is a broker, it makes every write there.
func homeRules(d *draft.Draft) (rules []wire.Rule) {
	access := wire.Write
	if d.Plan.Enforcement().Broker {
		access = wire.Read
	}
	for _, path := range d.Plan.OwnNames() {
		rules = append(rules, wire.Rule{Path: path, Access: access})
	}
	return rules
}

// absentGrants closes each write grant in HOME that does not exist. It would be made in the private HOME, and never reach the host.
func absentGrants(plan *policy.Plan) (mounts []wire.Mount) {
	inside := plan.Inside()
	for _, path := range plan.Enforcement().Brokered {
		if abspath.Within(plan.Home, path) && !abspath.Within(plan.Project, path) && inside.InPrivate(filepath.Dir(path)) {
			if _, err := os.Lstat(path); err != nil {
				mounts = append(mounts, wire.Mount{Kind: wire.Scaffold, Path: path})
			}
		}
	}
	return mounts
}

// masksInCaches leaves out what the layers hide already, and repeats the rest under a cache's second name.
func masksInCaches(d *draft.Draft, masks []string, mounts []wire.Mount) []string {
	for _, c := range d.Caches() {
		masks = slices.DeleteFunc(masks, func(mask string) bool {
			return slices.ContainsFunc(c.Hidden, func(name string) bool { return mask == filepath.Join(c.Host, name) })
		})
	}
	var twins []string
	for _, m := range mounts {
		for _, mask := range masks {
			if m.Kind == wire.Cache && m.Path != m.Source && abspath.Within(m.Source, mask) {
				twins = append(twins, m.Path+mask[len(m.Source):])
			}
		}
	}
	return append(masks, twins...)
}

// redirects do the work of privateMounts where nothing can be mounted.
func redirects(d *draft.Draft) (list []wire.Redirect) {
	if !d.Plan.Enforcement().Lookups {
		return nil
	}
	if passwd := ownPasswd(d); passwd != "" {
		list = append(list, wire.Redirect{From: passwdFile, To: passwd, File: true})
	}
	for _, folder := range d.TempFolders() {
		list = append(list, wire.Redirect{From: folder.Inside, To: folder.Host})
	}
	for _, c := range d.Caches() {
		name := c.Name
		if name == "" {
			name = filepath.Join(".paddock/caches", c.Host)
		}
		for _, from := range slices.Compact([]string{c.Host, c.Named}) {
			list = append(list, wire.Redirect{From: from, To: filepath.Join(d.Layout.Home.Host, name), Fill: c.Host, Home: d.Layout.Home.Host})
		}
	}
	return list
}
