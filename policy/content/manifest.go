// Package content holds the rules by which a change to a protected file can be shown to run nothing.
// Each is a pure function of the file before and after. It returns nil, or says what a person must review.
package content

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// automaticScripts are run by npm, pnpm, Yarn or Bun without being named, each with its pre and post script.
const automaticScripts = `install uninstall prepare prepublish prepublishOnly prepack postpack publish version dependencies
	shrinkwrap pnpm:devPreinstall`

var dependencyKeys = []string{"dependencies", "devDependencies", "optionalDependencies", "peerDependencies"}

// MemberManifest judges a package.json below a project's root, where nil is a file that is absent.
// Anything may change but the scripts that a package manager runs by itself, and those that they name.
func MemberManifest(before, after []byte) error {
	now, err := scriptsThatRun(after)
	if err != nil {
		return err
	}
	// What cannot be read vouches for no script.
	then, _ := scriptsThatRun(before)
	if changed := changedKeys(then, now); len(changed) > 0 {
		return fmt.Errorf("it changes the script %q, which a package manager runs by itself", changed[0])
	}
	return nil
}

func scriptsThatRun(manifest []byte) (map[string]string, error) {
	// Without an escape the key has one spelling, so a broken fixture passes however a parser repairs it.
	if !bytes.Contains(manifest, []byte("scripts")) && !bytes.ContainsAny(manifest, "\\\x00") || stopsAtConflict(manifest) {
		return nil, nil
	}
	top, err := readObject(manifest)
	if err != nil {
		return nil, err
	}
	scripts, err := readTexts(top["scripts"])
	if err != nil {
		return nil, fmt.Errorf("its scripts cannot be read: %w", err)
	}
	const most = 2000 // each is looked for in each
	if len(scripts) > most {
		return nil, fmt.Errorf("it has over %d scripts", most)
	}
	running := map[string]string{}
	var queue []string
	expanded := map[string]bool{}
	reach := func(name string) {
		for _, name := range []string{"pre" + name, name, "post" + name} {
			if _, seen := running[name]; !seen && scripts[name] != "" {
				running[name], queue = scripts[name], append(queue, name)
			}
		}
	}
	for name := range strings.FieldsSeq(automaticScripts) {
		reach(name)
	}
	for i := 0; i < len(queue); i++ {
		for _, word := range strings.FieldsFunc(scripts[queue[i]], endsWord) {
			reach(word)
			// npm-run-all and its like take patterns such as build:*.
			if prefix, _, wild := strings.Cut(word, "*"); wild && strings.HasSuffix(prefix, ":") && !expanded[prefix] && len(expanded) < most {
				expanded[prefix] = true
				for name := range scripts {
					if strings.HasPrefix(name, prefix) {
						reach(name)
					}
				}
			}
		}
	}
	return running, nil
}

func endsWord(r rune) bool { return strings.ContainsRune(" \t\r\n;&|()'\"`", r) }

// Dependencies judges a package.json in which only plain registry dependencies may be added,
// removed or given another version.
func Dependencies(before, after []byte) error {
	then, err := readObject(before)
	if err != nil {
		return fmt.Errorf("the file that it replaces cannot be read: %w", err)
	}
	now, err := readObject(after)
	if err != nil {
		return err
	}
	for _, key := range changedKeys(then, now) {
		if !slices.Contains(dependencyKeys, key) {
			return fmt.Errorf("it changes %q", key)
		}
		if err := plainChanges(then[key], now[key]); err != nil {
			return err
		}
	}
	return nil
}

// DescribeDependencies says what a change that Dependencies permits does, such as "adds the dependency left-pad".
func DescribeDependencies(before, after []byte) string {
	const most = 3
	then, _ := readObject(before)
	now, _ := readObject(after)
	var changes []string
	for _, key := range dependencyKeys {
		had, _ := readTexts(then[key])
		has, _ := readTexts(now[key])
		for _, name := range changedKeys(had, has) {
			verb := "changes the version of"
			if _, ok := had[name]; !ok {
				verb = "adds the dependency"
			} else if _, ok := has[name]; !ok {
				verb = "removes the dependency"
			}
			changes = append(changes, verb+" "+name)
		}
	}
	if len(changes) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(changes[:most], ", "), len(changes)-most)
	}
	return strings.Join(changes, ", ")
}

func plainChanges(before, after string) error {
	then, errThen := readTexts(before)
	now, errNow := readTexts(after)
	if err := errors.Join(errThen, errNow); err != nil {
		return fmt.Errorf("its dependencies cannot be read: %w", err)
	}
	for _, name := range changedKeys(then, now) {
		if !isPackageName(name) || !isRegistryVersion(then[name]) || !isRegistryVersion(now[name]) {
			return fmt.Errorf("%q is not a plain registry dependency", name)
		}
	}
	return nil
}

const alphanumeric = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"

func only(text, allowed string) bool { return strings.Trim(text, allowed) == "" }

func isPackageName(name string) bool {
	parts := []string{name}
	if scoped, ok := strings.CutPrefix(name, "@"); ok {
		scope, rest, _ := strings.Cut(scoped, "/")
		parts = []string{scope, rest}
	}
	return !isArchive(name) && !slices.ContainsFunc(parts, func(part string) bool {
		return part == "" || part[0] == '.' || part[0] == '-' || !only(part, alphanumeric+"._-")
	})
}

// isRegistryVersion takes a range or a tag. Aliases, URLs, repositories and paths all need a colon,
// a slash, a leading dot or the name of an archive.
func isRegistryVersion(spec string) bool {
	spec = strings.TrimSpace(spec)
	return only(spec, alphanumeric+" .+-*^~<>=|") && !strings.HasPrefix(spec, ".") && !isArchive(spec)
}

func isArchive(name string) bool {
	name = strings.ToLower(name)
	return strings.HasSuffix(name, ".tgz") || strings.HasSuffix(name, ".tar") || strings.HasSuffix(name, "gz") && strings.Contains(name, ".tar")
}

// changedKeys is sorted.
func changedKeys(a, b map[string]string) []string {
	all := map[string]string{}
	maps.Copy(all, a)
	maps.Copy(all, b)
	return slices.DeleteFunc(slices.Sorted(maps.Keys(all)), func(key string) bool {
		inA, hasA := a[key]
		inB, hasB := b[key]
		return hasA == hasB && inA == inB
	})
}
