//go:build seccomp

// Command generate writes the compiled stages below the current folder.
package main

import (
	"log"
	"os"

	"github.com/paddock-sandbox/paddock/seccomp/internal/compile"
	"github.com/paddock-sandbox/paddock/seccomp/internal/rules"
)

func main() {
	for _, arch := range rules.Arches() {
		if err := generate(arch); err != nil {
			log.Fatal(err)
		}
	}
}

func generate(arch rules.Arch) error {
	numbers, err := arch.Numbers()
	if err != nil {
		return err
	}
	for _, stage := range rules.Stages() {
		code, err := compile.Stage(stage, arch, numbers)
		if err != nil {
			return err
		}
		if err := os.WriteFile(stage.Name.File(arch.Name), code, 0o644); err != nil {
			return err
		}
	}
	return nil
}
