//go:build manual

package main

import (
	"log"
	"os"

	"github.com/paddock-sandbox/paddock/cmd/internal/manual"
)

func init() {
	if len(os.Args) != 3 || os.Args[1] != "manual" {
		return
	}
	if err := manual.Write(newRootCommand(new(globals)), os.Args[2]); err != nil {
		log.Fatal(err)
	}
	os.Exit(0)
}
