// Package abspath compares clean absolute paths by whole components.
package abspath

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
)

// Within reports whether path is root or lies below it. Nothing lies within "".
func Within(root, path string) bool {
	return root != "" && strings.HasPrefix(path, root) && (len(path) == len(root) || root == "/" || path[len(root)] == '/')
}

// WithinAny reports whether path is within one of the roots.
func WithinAny(roots []string, path string) bool {
	return slices.ContainsFunc(roots, func(root string) bool { return Within(root, path) })
}

// Outermost sorts the paths and drops those that lie below another.
func Outermost(list []string) []string {
	slices.SortFunc(list, Compare)
	var kept []string
	for _, path := range list {
		if len(kept) == 0 || !Within(kept[len(kept)-1], path) {
			kept = append(kept, path)
		}
	}
	return kept
}

// Compare puts a folder directly before everything below it.
func Compare(a, b string) int {
	for i := range min(len(a), len(b)) {
		switch {
		case a[i] == b[i]:
		case a[i] == '/':
			return -1
		case b[i] == '/':
			return 1
		default:
			return int(a[i]) - int(b[i])
		}
	}
	return len(a) - len(b)
}

// Real resolves the links in as much of an absolute path as exists.
func Real(path string) string {
	real, err := filepath.EvalSymlinks(path)
	if err == nil {
		return real
	}
	path = filepath.Clean(path)
	// Mostly only the last name is missing. Otherwise each try halves the doubt.
	real, known := "", 0
	for low, high, at := 0, len(path), len(path)-1; low < high; at = (low + high) / 2 {
		end := strings.LastIndexByte(path[:at+1], '/')
		if end < 0 {
			break
		}
		if folder, err := filepath.EvalSymlinks(path[:max(end, 1)]); err == nil {
			real, known, low = folder, end, at+1
		} else {
			high = end
		}
	}
	return filepath.Join(real, path[known:])
}

// MaxLength is the longest path that the kernel takes.
const MaxLength = 4095

// CheckLength refuses a path that no program could use.
func CheckLength(path string) error {
	if len(path) > MaxLength {
		return fmt.Errorf("the path is too long: it has %d bytes, and the kernel takes at most %d", len(path), MaxLength)
	}
	return nil
}
