// Package guest boots Debian's kernels under QEMU, from a disk made of Debian's packages and a test's own files.
package guest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// Archive unpacks Debian's packages for one architecture into a cache. It installs nothing and leaves the host's apt state alone.
type Archive struct{ Cache, Work, Arch string }

// A Bundle is a folder of the cache.
type Bundle struct {
	Dir, suite string
	// packages picks what goes in, given a way to query the suite's index.
	packages func(apt aptCommand) ([]string, error)
	// keep lists the files that are kept, as patterns of find -path.
	keep []string
}

type aptCommand func(program string, args ...string) (string, error)

// Tools names a bundle of the packages' files that match keep. The name must change when they do.
func (a Archive) Tools(name, suite string, packages []string, keep ...string) Bundle {
	return Bundle{filepath.Join(a.Cache, a.Arch, name+"-"+suite), suite, func(aptCommand) ([]string, error) { return packages, nil }, keep}
}

// A Kernel is a bundle that holds an image and some of its modules.
type Kernel struct{ Bundle }

// Kernel names a suite's cloud kernel. The name must change when the modules do.
func (a Archive) Kernel(name, suite string, modules ...string) Kernel {
	keep := []string{"*/vmlinuz*"}
	for _, module := range modules {
		keep = append(keep, "*/"+module+".ko*")
	}
	return Kernel{Bundle{filepath.Join(a.Cache, a.Arch, name+"-"+suite), suite, a.kernelPackages, keep}}
}

// find looks in the places of both older and newer packages.
func (k Kernel) find(patterns ...string) string {
	for _, pattern := range patterns {
		if found, _ := filepath.Glob(filepath.Join(k.Dir, pattern)); len(found) > 0 {
			return found[0]
		}
	}
	return ""
}

func (k Kernel) image() string { return k.find("boot/vmlinuz-*", "usr/lib/modules/*/vmlinuz") }

func (k Kernel) modules() string { return k.find("lib/modules/*", "usr/lib/modules/*") }

// Release is what uname -r prints.
func (k Kernel) Release() string { return filepath.Base(k.modules()) }

// Fetch fills the gaps in the cache. With none, it needs neither a mirror nor a network.
func (a Archive) Fetch(ctx context.Context, bundles ...Bundle) error {
	missing := map[string][]Bundle{}
	for _, b := range bundles {
		_, err := os.Stat(b.Dir)
		if err != nil && !slices.ContainsFunc(missing[b.suite], func(other Bundle) bool { return other.Dir == b.Dir }) {
			missing[b.suite] = append(missing[b.suite], b)
		}
	}
	if len(missing) == 0 {
		return nil
	}
	source, err := debianSource(ctx)
	if err != nil {
		return err
	}
	var running sync.WaitGroup
	failures := make(chan error, len(missing))
	for suite, bundles := range missing {
		fmt.Printf("fetching from Debian's %s, %s\n", suite, a.Arch)
		running.Go(func() { failures <- a.fetchSuite(ctx, source, suite, bundles) })
	}
	running.Wait()
	for range missing {
		err = errors.Join(err, <-failures)
	}
	return err
}

// debianSource returns a line of a sources list, up to the suite.
func debianSource(ctx context.Context) (string, error) {
	keyring := cmp.Or(os.Getenv("DEBIAN_KEYRING"), "/usr/share/keyrings/debian-archive-keyring.gpg")
	if _, err := os.Stat(keyring); err != nil {
		return "", fmt.Errorf("checking Debian's signatures needs its keys: %w\n  Install debian-archive-keyring, or set DEBIAN_KEYRING", err)
	}
	mirror := cmp.Or(os.Getenv("DEBIAN_MIRROR"), hostMirror(ctx))
	if mirror == "" {
		return "", errors.New("this machine's apt has no Debian mirror to take the kernels from.\n" +
			"  On Debian, run `sudo apt-get update`. Elsewhere, set DEBIAN_MIRROR to a mirror's address, ending in /debian")
	}
	if strings.ContainsAny(mirror+keyring, " \t\n[]#") {
		return "", errors.New("DEBIAN_MIRROR and DEBIAN_KEYRING cannot hold spaces, brackets or #")
	}
	return fmt.Sprintf("deb [target=Packages signed-by=%s] %s", keyring, mirror), nil
}

func hostMirror(ctx context.Context) string {
	filters := [][]string{{"Origin: Debian", "Label: Debian"}}
	// Container images have their sources, but no fetched index to tell whose they are.
	if release, err := Output(exec.CommandContext(ctx, "sh", "-c", `. /etc/os-release && [ "$ID" = debian ] && printf %s "$VERSION_CODENAME"`)); err == nil {
		filters = append(filters, []string{"--no-release-info", "Release: " + release, "Component: main"})
	}
	for _, filter := range filters {
		found, _ := Output(exec.CommandContext(ctx, "apt-get", append([]string{"indextargets", "--format", "$(REPO_URI)"}, filter...)...))
		if mirrors := strings.Fields(found); len(mirrors) > 0 {
			return mirrors[0]
		}
	}
	return ""
}

// aptSettings is read after the host's, whose proxy and credentials therefore still apply.
const aptSettings = `
Dir::Etc::SourceList "@/sources.list"; Dir::Etc::SourceParts "@/none";
Dir::Etc::Preferences "@/none/preferences"; Dir::Etc::PreferencesParts "@/none";
Dir::State::Lists "@/lists"; Dir::State::status "/dev/null"; Dir::Cache "@";
Dir::Cache::pkgcache "pkgcache.bin"; Dir::Cache::srcpkgcache "";
APT::Default-Release ""; Acquire::Languages "none"; Acquire::Retries "3";
APT::Get::AllowUnauthenticated "false"; Acquire::AllowInsecureRepositories "false"; APT::Update::Error-Mode "any";
#clear APT::Architectures;
#clear APT::Update::Pre-Invoke;
#clear APT::Update::Post-Invoke;
#clear APT::Update::Post-Invoke-Success;
`

func (a Archive) fetchSuite(ctx context.Context, source, suite string, bundles []Bundle) error {
	dir := filepath.Join(a.Work, "apt-"+suite)
	settings := filepath.Join(dir, "apt.conf")
	err := errors.Join(os.MkdirAll(filepath.Join(dir, "lists/partial"), 0o755), os.Mkdir(filepath.Join(dir, "none"), 0o755),
		os.WriteFile(settings, []byte(strings.ReplaceAll(aptSettings, "@", dir)+`APT::Architecture "`+a.Arch+"\";\n"), 0o644),
		os.WriteFile(filepath.Join(dir, "sources.list"), []byte(source+" "+suite+" main\n"), 0o600))
	if err != nil {
		return err
	}
	apt := func(program string, args ...string) (string, error) {
		cmd := exec.CommandContext(ctx, program, append([]string{"-c", settings}, args...)...)
		cmd.Dir = dir
		return Output(cmd)
	}
	if _, err := apt("apt-get", "update"); err != nil {
		return fmt.Errorf("%w\n  DEBIAN_MIRROR and DEBIAN_KEYRING choose a mirror that has %s, and keys that sign it", err, suite)
	}
	for _, b := range bundles {
		packages, err := b.packages(apt)
		if err == nil {
			_, err = apt("apt-get", append([]string{"download"}, packages...)...)
		}
		if err == nil {
			err = b.unpack(ctx, dir)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", suite, err)
		}
	}
	return nil
}

// kernelPackages follows the index from the lasting name to today's, which newer suites split in parts.
func (a Archive) kernelPackages(apt aptCommand) ([]string, error) {
	lasting := "linux-image-cloud-" + a.Arch
	versioned := regexp.MustCompile(`(?m)^ +Depends: (linux-(?:image|binary|modules)-\d\S*)$`)
	var packages []string
	for queue := []string{lasting}; len(queue) > 0; queue = queue[1:] {
		depends, err := apt("apt-cache", "depends", queue[0])
		if err != nil {
			return nil, err
		}
		for _, match := range versioned.FindAllStringSubmatch(depends, -1) {
			if !slices.Contains(packages, match[1]) {
				packages, queue = append(packages, match[1]), append(queue, match[1])
			}
		}
	}
	if len(packages) == 0 {
		return nil, errors.New(lasting + " depends on no kernel")
	}
	return packages, nil
}

// unpack consumes the packages in dir. The bundle appears whole or not at all.
func (b Bundle) unpack(ctx context.Context, dir string) error {
	if err := os.MkdirAll(filepath.Dir(b.Dir), 0o755); err != nil {
		return err
	}
	partial, err := os.MkdirTemp(filepath.Dir(b.Dir), "partial-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(partial)
	const script = `set -e; into=$1; shift; mkdir all
		for package in *.deb; do dpkg-deb --extract "$package" all; done
		for pattern; do (cd all && find . -path "$pattern" -exec cp -a --parents -t "$into" {} +); done
		rm -r all *.deb`
	cmd := exec.CommandContext(ctx, "sh", append([]string{"-c", script, "unpack", partial}, b.keep...)...)
	cmd.Dir = dir
	if _, err := Output(cmd); err != nil {
		return err
	}
	// Another run may have filled the cache in the meantime.
	if err := errors.Join(os.Chmod(partial, 0o755), os.Rename(partial, b.Dir)); !errors.Is(err, os.ErrExist) {
		return err
	}
	return nil
}

// Output runs a command in the C locale. Its error holds what the command said.
func Output(cmd *exec.Cmd) (string, error) {
	var stderr strings.Builder
	cmd.Stderr, cmd.Env = &stderr, append(cmd.Environ(), "LC_ALL=C")
	stdout, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s", cmd.Args[0], err, strings.TrimSpace(stderr.String()))
	}
	return string(stdout), nil
}
