// Package manual writes man pages. Only builds with the "manual" tag import it,
// because its Markdown parser would slow every start of the shipped binaries.
package manual

import (
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/cobra/doc"
	"github.com/spf13/pflag"
)

// Write puts a page for root and for each of its verbs into dir.
func Write(root *cobra.Command, dir string) error {
	root.DisableAutoGenTag = true
	root.InitDefaultVersionFlag()
	escape(root)
	return doc.GenManTree(root, &doc.GenManHeader{Section: "1", Source: "paddock", Manual: "paddock manual"}, dir)
}

// escape keeps help text from being read as Markdown, which drops <name> and the stars of a glob.
func escape(cmd *cobra.Command) {
	literal := strings.NewReplacer("*", `\*`, "_", `\_`, "<", `\<`)
	cmd.Long = literal.Replace(cmd.Long)
	cmd.LocalFlags().VisitAll(func(flag *pflag.Flag) { flag.Usage = literal.Replace(flag.Usage) })
	for _, verb := range cmd.Commands() {
		escape(verb)
	}
}
