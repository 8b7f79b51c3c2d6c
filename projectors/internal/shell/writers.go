package shell

import (
	"path"
	"slices"
	"strings"
)

// writer follows the programs that change the files they are given. None is plain.
func (c *call) writer(args []string) (plain, known bool) {
	switch name := c.name; {
	case oneOf(name, "rm rmdir unlink"):
		parsed := parseArgs(args, spec{})
		for _, operand := range parsed.operands {
			c.tree(Delete, operand, parsed.has("-r -R --recursive"))
		}
	case oneOf(name, "tee sponge mkfifo"):
		c.each(Write, parseArgs(args, spec{valued: "-m"}).operands...)
	case oneOf(name, "touch truncate shred fallocate dos2unix unix2dos"):
		c.each(Write, parseArgs(args, spec{valued: "-d -r -s -t -l -n --date --reference --size --length"}).operands...)
	case name == "mkdir":
		c.mkdir(parseArgs(args, spec{valued: "-m --mode"}).operands)
	case oneOf(name, "chmod chown chgrp"):
		c.chmod(args)
	case oneOf(name, "cp mv ln link install"):
		c.copy(args)
	case name == "dd":
		for _, arg := range args {
			if file, ok := strings.CutPrefix(arg, "of="); ok || strings.HasPrefix(arg, Unknown) {
				c.each(Write, file)
			}
		}
	case oneOf(name, "apply_patch applypatch"):
		c.patch(first(append(slices.Clip(args), c.stdin)))
	case oneOf(name, "patch rename"):
		parsed := parseArgs(args, spec{valued: "-d -i -o -p -r --directory --input --output"})
		if !parsed.has("--dry-run") {
			c.in(parsed.value("-d --directory", ".")).each(Scatter, ".")
			c.each(Write, parsed.values("-o -r --output")...)
			c.each(Write, parsed.operands[:min(1, len(parsed.operands))]...)
		}
	default:
		return false, c.archiver(args) || c.tool(args)
	}
	return false, true
}

func (c *call) mkdir(dirs []string) {
	for _, dir := range dirs {
		if !c.isDir(dir) {
			c.each(Mkdir, dir)
			c.made[path.Clean(c.abs(dir))] = true
		}
	}
}

func (c *call) chmod(args []string) {
	parsed := parseArgs(args, spec{valued: "--reference"})
	files := parsed.operands
	if !parsed.has("--reference -r -w -x") { // a mode such as -w reads as an option
		files = rest(files)
	}
	c.removed = true // cd may now fail
	for _, file := range files {
		c.tree(Write, file, parsed.has("-R --recursive"))
	}
}

// copy follows the programs that take sources and a destination.
func (c *call) copy(args []string) {
	valued := "-t -S --target-directory --suffix"
	if c.name == "install" {
		valued += " -m -o -g --mode --owner --group"
	}
	parsed := parseArgs(args, spec{valued: valued})
	sources, target := parsed.operands, parsed.value("-t --target-directory", "")
	intoDir := target != ""
	switch {
	case c.name == "install" && parsed.has("-d --directory"):
		c.mkdir(sources)
		return
	case intoDir:
	case len(sources) > 1:
		sources, target = sources[:len(sources)-1], sources[len(sources)-1]
		intoDir = !parsed.has("-T --no-target-directory") && (len(sources) > 1 || strings.HasSuffix(target, "/") || c.isDir(target))
	case c.name == "ln" || computed(first(sources)):
		target, intoDir = ".", true
	default:
		return
	}
	recursive := c.name == "mv" || c.name == "cp" && parsed.has("-r -R -a --recursive --archive")
	for _, source := range sources {
		written := Effect{Kind: Write, Path: target, NoFollow: c.name != "cp"}
		if intoDir && parsed.has("--parents") {
			written.Path += "/" + source
		} else if intoDir {
			written.Path += "/" + path.Base(source)
		}
		if recursive {
			written.Like = source
		}
		c.affect(written)
		if c.name == "ln" && intoDir && parsed.has("-n --no-dereference") {
			c.affect(Effect{Kind: Write, Path: target, NoFollow: true})
		}
		c.tree(Read, source, recursive)
		switch symbolic := parsed.has("-s --symbolic-link"); {
		case c.name == "mv":
			c.tree(Delete, source, true)
		case symbolic && c.name == "ln" && !parsed.has("-r --relative"):
			c.in(path.Dir(written.Path)).each(Link, source)
		case c.name == "ln", c.name == "link", c.name == "cp" && (symbolic || parsed.has("-l --link")):
			c.each(Link, source)
		}
	}
}

func (c *call) archiver(args []string) bool {
	switch name := c.name; {
	case oneOf(name, "tar bsdtar"):
		c.tar(args)
	case name == "unzip":
		if parsed := parseArgs(args, spec{valued: "-d"}); !parsed.has("-l -p -t -v -Z") {
			c.each(Scatter, parsed.value("-d", "."))
		}
	case name == "zip":
		c.outputs(first(parseArgs(args, spec{}).operands))
	case oneOf(name, "gzip gunzip bzip2 bunzip2 xz unxz zstd unzstd"):
		if parsed := parseArgs(args, spec{valued: "-o -S"}); !parsed.has("-c -l -t --stdout --list --test") {
			c.each(Write, append(parsed.values("-o"), parsed.operands...)...)
		}
	case oneOf(name, "rsync scp"):
		parsed := parseArgs(args, spec{valued: "-e -f -i -o --exclude --include --filter --rsh"})
		if n := len(parsed.operands); n > 1 && !strings.Contains(parsed.operands[n-1], ":") && !parsed.has("-n --dry-run") {
			c.each(Scatter, parsed.operands[n-1])
			if parsed.has("--remove-source-files") {
				c.each(Scatter, parsed.operands[:n-1]...)
			}
		}
	case oneOf(name, "split csplit"):
		operands := parseArgs(args, spec{valued: "-a -b -l -n -C"}).operands
		c.each(Scatter, path.Dir(first(rest(operands))))
	default:
		return false
	}
	return true
}

func (c *call) tar(args []string) {
	if mode := first(args); mode != "" && mode[0] != '-' {
		// In the old style, each letter that takes a value takes the next word.
		var modern []string
		args = args[1:]
		for _, letter := range mode {
			if modern = append(modern, "-"+string(letter)); strings.ContainsRune("fCTXI", letter) {
				modern, args = append(modern, first(args)), rest(args)
			}
		}
		args = append(modern, args...)
	}
	parsed := parseArgs(args, spec{valued: "-f -C -T -X -I --file --directory --exclude --to-command --use-compress-program"})
	for _, command := range parsed.values("-I --to-command --use-compress-program") {
		c.script(command, c.state)
	}
	inner := c
	for _, dir := range parsed.values("-C --directory") {
		inner = inner.in(dir)
	}
	switch {
	case parsed.has("-x --extract --get") && parsed.has("-P --absolute-names"), parsed.has("--remove-files"):
		c.opaque("tar may change files anywhere with these options")
	case parsed.has("-x --extract --get") && !parsed.has("-O --to-stdout"):
		inner.each(Scatter, ".")
	case parsed.has("-c -r -u -A --create --append --update --delete"):
		c.outputs(parsed.values("-f --file")...)
		for _, operand := range parsed.operands {
			inner.tree(Read, operand, true)
		}
	}
}

// tool follows downloaders, compilers' outputs and formatters.
func (c *call) tool(args []string) bool {
	given := func(list string) bool {
		return slices.ContainsFunc(args, func(arg string) bool { return oneOf(arg, list) })
	}
	rewrites := false
	switch name, verb := c.name, c.name+":"+first(args); {
	case name == "curl":
		parsed := parseArgs(args, spec{valued: "-o -D -c -H -d -X -u -A -w -m -F --output --dump-header --cookie-jar --output-dir"})
		for _, o := range parsed.options {
			if oneOf(o.name, "-o -D -c --output --dump-header --cookie-jar") {
				c.outputs(o.value)
			} else if oneOf(o.name, "-O --remote-name --remote-name-all") {
				c.each(Scatter, parsed.value("--output-dir", "."))
			}
		}
	case name == "wget":
		parsed := parseArgs(args, spec{valued: "-O -o -P --output-document --output-file --directory-prefix"})
		c.outputs(parsed.values("-O -o --output-document --output-file")...)
		if !parsed.has("-O --output-document --spider") {
			c.each(Scatter, parsed.value("-P --directory-prefix", "."))
		}
	case oneOf(name, "cc c++ gcc g++ clang clang++ rustc pandoc"), oneOf(verb, "go:build go:test"):
		if at := slices.Index(args, "-o"); at >= 0 {
			c.outputs(first(args[at+1:]))
		}
	case name == "yq":
		if given("-i --inplace --in-place") {
			c.each(Write, rest(parseArgs(args, spec{}).operands)...)
		}
	case oneOf(name, "gofmt gofumpt goimports shfmt prettier biome"):
		rewrites = given("-w --write")
	case oneOf(name, "clang-format autopep8 yapf"):
		rewrites = given("-i --in-place")
	case oneOf(name, "black isort rustfmt"), oneOf(verb, "go:fmt go:fix cargo:fmt cargo:fix ruff:format terraform:fmt"):
		rewrites = !given("--check --check-only --diff -check -n")
	case oneOf(name, "eslint ruff stylelint golangci-lint rubocop"), verb == "cargo:clippy":
		rewrites = given("--fix --autocorrect")
	default:
		return false
	}
	if rewrites {
		c.rewrites(args)
	}
	return true
}

// rewrites takes a formatter's files to be the arguments that exist, or else the whole folder.
func (c *call) rewrites(args []string) {
	found := false
	for i, arg := range args {
		isSettings := i > 0 && oneOf(args[i-1], "-c --config --config-path --ignore-path --settings-path --manifest-path --style")
		switch arg = strings.TrimSuffix(arg, "/..."); {
		case strings.HasPrefix(arg, "-"), isSettings:
		case computed(arg) || c.isDir(arg):
			c.each(Scatter, arg)
			found = true
		case strings.ContainsAny(arg, "*?{"):
			c.each(Scatter, ".")
		case strings.Contains(arg, "."):
			c.each(Write, arg)
			found = true
		}
	}
	if !found {
		c.each(Scatter, ".")
	}
}
