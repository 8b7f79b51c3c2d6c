//go:build integration

package sandbox_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/runtime/sandbox"
)

// Run a command under the default policy, and read what it was refused.
func ExampleStart() {
	box, err := sandbox.Start(context.Background(), sandbox.Config{
		Command: []string{"sh", "-c", "echo hello > notes.txt && cat notes.txt; echo {} > package.json"},
		Stdout:  os.Stdout,
	})
	if err != nil {
		log.Fatal(err)
	}
	report, err := box.Wait()
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(report.Denials[0].Op, "refused:", report.Denials[0].Rule)
	// Output:
	// hello
	// write refused: protected (built in)
}

// Start an idle sandbox from a policy, ask what it can write, and stop it.
func ExampleSandbox_Probe() {
	ctx := context.Background()
	rules, err := policy.Parse("inline", []byte(`
version = 1
write.allow = ["*.md"]
`))
	if err != nil {
		log.Fatal(err)
	}
	box, err := sandbox.Start(ctx, sandbox.Config{Policy: rules})
	if err != nil {
		log.Fatal(err)
	}
	defer box.Stop(ctx)
	for _, path := range []string{"NOTES.md", "main.go"} {
		fmt.Println(path, box.Probe(ctx, path).Outcome)
	}
	// Output:
	// NOTES.md writable
	// main.go denied
}
