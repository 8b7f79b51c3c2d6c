package fence

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/paddock-sandbox/paddock/policy"
)

const (
	// SystemDir holds the policies of the machine and of its runtime classes.
	SystemDir    = "/etc/paddock"
	operatorName = "oci.toml"
)

// OperatorFiles lists where the operator's policy may be, most specific first. The name
// that the runtime was called by counts, so a link gives a runtime class its own policy.
func OperatorFiles(calledAs string, rootless bool) []string {
	files := []string{classFile(calledAs), filepath.Join(SystemDir, operatorName)}
	if !rootless {
		return files
	}
	// Both, because an engine need not pass XDG_CONFIG_HOME on.
	for _, dir := range []string{os.Getenv("XDG_CONFIG_HOME"), filepath.Join(os.Getenv("HOME"), ".config")} {
		if filepath.IsAbs(dir) {
			files = append(files, filepath.Join(dir, "paddock", operatorName))
		}
	}
	return slices.Compact(files)
}

func classFile(calledAs string) string {
	return filepath.Join(SystemDir, filepath.Base(calledAs)+".toml")
}

// CheckClass refuses a name such as paddock-review that has no file. A misspelt or
// undeployed one would otherwise leave its containers with another policy, or none.
func CheckClass(calledAs string) error {
	name := filepath.Base(calledAs)
	if !strings.HasPrefix(name, "paddock-") || strings.HasPrefix(name, "paddock-oci") {
		return nil
	}
	if _, err := os.Lstat(classFile(name)); errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("the runtime was called as %s, but %s does not exist; write that policy, or call it as paddock-oci", name, classFile(name))
	}
	return nil
}

// ReadOperator reads the named file or, with no name, the first candidate that exists. It gives nil for none.
func ReadOperator(named string, candidates []string) (*policy.Document, error) {
	if named != "" {
		return readPolicy(named)
	}
	for _, path := range candidates {
		// A dangling link or an unreadable folder is an error, not the absence of a policy.
		if _, err := os.Lstat(path); !errors.Is(err, fs.ErrNotExist) {
			return readPolicy(path)
		}
	}
	return nil, nil
}

func readPolicy(path string) (*policy.Document, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("reading the operator's policy: %w", err)
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, policy.MaxSize+1))
	if err != nil {
		return nil, fmt.Errorf("reading the operator's policy: %w", err)
	}
	return policy.Parse(path, data)
}
