// Package bundle reads and checks the JSON documents that an engine hands to a runtime.
package bundle

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/opencontainers/runtime-spec/specs-go"

	"github.com/paddock-sandbox/paddock/cmd/paddock-oci/internal/convert"
)

const (
	configName  = "config.json"
	maxDocument = 16 << 20
)

// Load reads the configuration of the bundle in dir.
func Load(dir string) (*specs.Spec, error) {
	path := filepath.Join(dir, configName)
	spec, err := ReadFile[specs.Spec](path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s is not a bundle: it has no %s. `paddock-oci spec` writes one", dir, configName)
	}
	if err != nil {
		return nil, err
	}
	if err := check(spec); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return spec, nil
}

func check(spec *specs.Spec) error {
	switch {
	case spec.Version != "" && !strings.HasPrefix(spec.Version, "1."):
		return fmt.Errorf("ociVersion is %q, and this runtime reads 1.x", spec.Version)
	case spec.Root == nil || spec.Root.Path == "":
		return errors.New("root.path is missing; name the folder that holds the root file system")
	case spec.Linux == nil:
		return errors.New("the linux section is missing")
	case spec.Process == nil:
		return errors.New("the process section is missing")
	}
	return checkProcess(spec.Process)
}

// ReadFile decodes the JSON document at path.
func ReadFile[T any](path string) (*T, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return Read[T](path, file)
}

// Read decodes one JSON document. Errors call it name.
func Read[T any](name string, r io.Reader) (*T, error) {
	data, err := io.ReadAll(io.LimitReader(r, maxDocument+1))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	if len(data) > maxDocument {
		return nil, fmt.Errorf("%s is larger than the limit of %d MiB", name, maxDocument>>20)
	}
	data = bytes.TrimPrefix(data, []byte("\ufeff"))
	document := new(T)
	err = json.Unmarshal(data, document)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		line := 1 + bytes.Count(data[:syntax.Offset], []byte("\n"))
		return nil, fmt.Errorf("%s:%d: not valid JSON: %w", name, line, err)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return document, nil
}

// WriteExample starts a bundle in dir. It never replaces a configuration.
func WriteExample(dir string, rootless bool) error {
	spec, err := convert.Example(rootless)
	if err != nil {
		return err
	}
	data, err := json.MarshalIndent(spec, "", "\t")
	if err != nil {
		return err
	}
	path := filepath.Join(dir, configName)
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%s exists; remove it first", path)
	}
	if err != nil {
		return err
	}
	_, err = file.Write(append(data, '\n'))
	return errors.Join(err, file.Close())
}
