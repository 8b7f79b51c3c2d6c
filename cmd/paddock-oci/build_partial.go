//go:build !cgo || !seccomp

package main

import "github.com/paddock-sandbox/paddock/cmd/paddock-oci/internal/convert"

func checkBuild() error { return convert.ErrPartialBuild }

func seccompVersion() string { return "none (this build cannot start containers)" }
