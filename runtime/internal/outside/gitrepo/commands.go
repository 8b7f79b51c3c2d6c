package gitrepo

import (
	"path"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/paddock-sandbox/paddock/internal/shellparse"
)

const (
	maxCommandBytes = 16 << 10
	maxShellDepth   = 3
)

// commandOf returns the command line that a setting makes git run, if it is of that kind.
func commandOf(s Setting) (string, bool) {
	switch s.Section {
	case "alias":
		return strings.CutPrefix(s.Value, "!")
	case "pager":
		return s.Value, true
	case "submodule":
		command, ok := strings.CutPrefix(s.Value, "!")
		return command, ok && s.Key == "update"
	case "difftool", "mergetool", "browser", "man":
		return s.Value, s.Key == "cmd" || s.Key == "path"
	case "lfs":
		// A custom transfer names its program in path. If that is an interpreter, the script is in args.
		switch s.Key {
		case "path":
			return s.Value, true
		case "args":
			return "sh " + s.Value, strings.ContainsAny(s.Value, "./")
		}
	case "remote":
		if command, ok := strings.CutPrefix(s.Value, "ext::"); ok {
			return command, true
		}
	}
	switch s.Key {
	case "fsmonitor", "editor", "pager", "askpass", "gitproxy", "external", "textconv", "clean", "smudge", "process",
		"driver", "program", "difffilter", "uploadpack", "receivepack", "packobjectshook", "recentobjectshook",
		"smtpserver", "tunnel", "httpd", "browser":
		return s.Value, true
	case "helper":
		return strings.TrimPrefix(s.Value, "!"), true
	}
	// core.sshCommand, hook.*.command, sendemail.toCmd and their like.
	return s.Value, strings.HasSuffix(s.Key, "command") || strings.HasSuffix(s.Key, "cmd")
}

// scriptsIn lists the files that a shell command runs: programs named by a path,
// and scripts given to an interpreter. Files that are only its data are left out.
func scriptsIn(command string) []string { return scriptsAtDepth(command, 0) }

func scriptsAtDepth(command string, depth int) []string {
	if len(command) > maxCommandBytes || depth > maxShellDepth {
		return nil
	}
	// Most values are a few plain words, and need no parser.
	if !strings.ContainsAny(command, "\"'\\$`;&|<>(){}\n#") {
		return scriptsOfCall(strings.Fields(command), depth)
	}
	stmts, err := shellparse.Statements(command, syntax.LangBash)
	if err != nil {
		return scriptsOfCall(strings.Fields(command), depth)
	}
	var scripts []string
	syntax.Walk(&syntax.File{Stmts: stmts}, func(node syntax.Node) bool {
		if call, ok := node.(*syntax.CallExpr); ok {
			words := make([]string, len(call.Args))
			for i, word := range call.Args {
				words[i] = wordText(word.Parts)
			}
			scripts = append(scripts, scriptsOfCall(words, depth)...)
		}
		return true
	})
	return scripts
}

// computed stands for a part of a word whose value is not known.
const computed = "\x00"

// wordText takes an expansion that starts a path, such as $PWD or
// $(git rev-parse --show-toplevel), to be the top of the work tree.
func wordText(parts []syntax.WordPart) string {
	var text strings.Builder
	for _, part := range parts {
		switch part := part.(type) {
		case *syntax.Lit:
			text.WriteString(strings.ReplaceAll(part.Value, `\`, ""))
		case *syntax.SglQuoted:
			text.WriteString(part.Value)
		case *syntax.DblQuoted:
			text.WriteString(wordText(part.Parts))
		case *syntax.ParamExp:
			if part.Param != nil && part.Param.Value == "HOME" {
				text.WriteString("~")
			} else {
				text.WriteString(computed)
			}
		default:
			text.WriteString(computed)
		}
	}
	if rest, ok := strings.CutPrefix(text.String(), computed+"/"); ok {
		return "./" + rest
	}
	return text.String()
}

func scriptsOfCall(words []string, depth int) []string {
	var scripts []string
	interpreted := false
	for i, word := range words {
		name := strings.TrimRight(path.Base(word), "0123456789.")
		switch {
		case interpreted && i+1 < len(words) && (word == "-c" || word == "-ec" || word == "-lc"):
			return append(scripts, scriptsAtDepth(words[i+1], depth+1)...)
		case interpreted && (word == "-e" || word == "-E" || word == "-m" || word == "-pe" || word == "-ne"):
			return scripts
		case word == "" || word[0] == '-' || word == "run" || strings.Contains(word, "=") || strings.Trim(word, "0123456789") == "":
			continue
		case strings.Contains(word, computed):
			return scripts
		}
		runner, wrapper := word == "." || isInterpreter(name), isWrapper(name)
		if strings.Contains(word, "/") || interpreted && !runner && !wrapper {
			scripts = append(scripts, word)
		}
		if name == "awk" || name == "gawk" || name == "sed" || name == "jq" || name == "make" || name == "ssh" {
			return append(scripts, programFile(words[i+1:])...)
		}
		if !runner && !wrapper {
			break
		}
		interpreted = runner
	}
	return scripts
}

// programFile finds the file of `awk -f FILE` and `ssh -F FILE`.
func programFile(args []string) []string {
	for i := 1; i < len(args); i++ {
		if strings.EqualFold(args[i-1], "-f") && args[i] != "" && !strings.Contains(args[i], computed) {
			return args[i : i+1]
		}
	}
	return nil
}

func isInterpreter(name string) bool {
	switch name {
	case "sh", "bash", "dash", "zsh", "ksh", "fish", "source", "python", "pypy", "node", "deno", "bun", "tsx", "ts-node",
		"perl", "ruby", "php", "lua", "pwsh", "Rscript", "tclsh", "uv":
		return true
	}
	return false
}

func isWrapper(name string) bool {
	switch name {
	case "env", "exec", "command", "nice", "nohup", "time", "timeout", "xargs", "sudo", "npx", "poetry":
		return true
	}
	return false
}
