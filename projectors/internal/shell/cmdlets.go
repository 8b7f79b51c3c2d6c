package shell

import (
	"path"
	"slices"
	"strings"
)

// cmdletSwitches take no value.
const cmdletSwitches = "-force -recurse -append -nonewline -noclobber -passthru -whatif -confirm -verbose -raw -notypeinformation -asbytestream -container"

// cmdletArguments are a cmdlet's parameters, by their names as typed and by position.
type cmdletArguments arguments

func parseCmdlet(args []string) cmdletArguments {
	var parsed cmdletArguments
	for ; len(args) > 0; args = rest(args) {
		if !strings.HasPrefix(args[0], "-") {
			parsed.operands = append(parsed.operands, args[0])
			continue
		}
		name, value, given := strings.Cut(args[0], ":")
		name = strings.ToLower(name)
		if !given && !isParameter(name, cmdletSwitches) {
			args = args[1:]
			value = first(args)
		}
		parsed.options = append(parsed.options, option{name, value})
	}
	return parsed
}

func isParameter(given, list string) bool {
	return slices.ContainsFunc(strings.Fields(list), func(name string) bool { return abbreviates(given, name) })
}

func (a cmdletArguments) named(list string) []string {
	var values []string
	for _, o := range a.options {
		if isParameter(o.name, list) && o.value != "" {
			values = append(values, o.value)
		}
	}
	return values
}

// paths returns the named parameter or the one at a position. A path that is
// not given comes down the pipeline, and wildcards are the cmdlet's own to expand.
func (a cmdletArguments) paths(list string, position int) []string {
	paths := a.named(list)
	if paths == nil && position < len(a.operands) {
		paths = []string{a.operands[position]}
	}
	if paths == nil || slices.ContainsFunc(paths, func(p string) bool { return strings.ContainsAny(p, "*?[") || strings.HasPrefix(p, "~") }) {
		return []string{Unknown}
	}
	return paths
}

// cmdlet follows PowerShell's own commands.
func (c *call) cmdlet(args []string) (plain, known bool) {
	const pathNames = "-path -literalpath -filepath -lp -pspath"
	name := strings.ToLower(c.name)
	verb, noun, _ := strings.Cut(name, "-")
	parsed := parseCmdlet(args)
	paths := parsed.paths(pathNames, 0)
	second := 1
	if parsed.named(pathNames) != nil {
		second = 0
	}
	switch {
	case oneOf(name, "get-content select-string import-csv"):
		c.each(Read, append(parsed.named(pathNames), parsed.operands...)...)
		return true, true
	case oneOf(name, "set-content add-content clear-content out-file tee-object set-item set-itemproperty set-acl export-csv export-clixml start-transcript"):
		c.each(Write, paths...)
	case name == "new-item":
		if names := parsed.named("-name"); names != nil {
			paths = []string{first(slices.Concat(parsed.named(pathNames), parsed.operands, []string{"."})) + "/" + names[0]}
		}
		c.each(Write, paths...)
		if strings.Contains(strings.ToLower(first(parsed.named("-itemtype -type"))), "link") {
			c.each(Link, parsed.paths("-target -value", len(parsed.operands))...)
		}
	case name == "remove-item":
		for position := range parsed.operands {
			paths = append(paths, parsed.paths("", position)...)
		}
		for _, removed := range paths {
			c.tree(Delete, removed, true)
		}
	case name == "copy-item", name == "move-item":
		copying := c.in(".")
		if copying.name = "cp"; verb == "move" {
			copying.name = "mv"
		}
		last := max(second, len(parsed.operands)-1)
		copying.copy(slices.Concat([]string{"-r", "--"}, paths, parsed.operands[min(second, len(parsed.operands)):min(last, len(parsed.operands))], parsed.paths("-destination", last)))
	case name == "rename-item":
		c.tree(Delete, paths[0], true)
		c.each(Write, path.Dir(paths[0])+"/"+parsed.paths("-newname", second)[0])
	case name == "expand-archive", name == "compress-archive":
		c.each(Scatter, parsed.paths("-destinationpath", second)...)
	case name == "invoke-webrequest", name == "invoke-restmethod":
		c.each(Write, parsed.named("-outfile")...)
	case oneOf(name, "invoke-expression invoke-command invoke-item start-process start-job add-type new-object set-alias new-alias"):
		c.hidden("PowerShell's " + c.name + " can run anything")
	case oneOf(verb, "get test select where foreach sort measure format write out convertto convertfrom resolve join split compare group") &&
		oneOf(noun, "childitem item location date path object table list output host string null json csv command process filehash"):
		return true, true
	default:
		return false, false
	}
	return false, true
}
