package shell

import (
	"slices"
	"strings"
)

// AnalysePowerShell lists the effects of a PowerShell command line.
func AnalysePowerShell(script string, c Context) []Effect {
	a, start := newAnalysis(c)
	a.at(start).powerShell(script)
	return a.finish()
}

// pwsh follows the PowerShell program. It is plain unless it runs a file.
func (c *call) pwsh(args []string) bool {
	for i, arg := range args {
		switch option := strings.ToLower(arg); {
		case abbreviates(option, "-command"):
			if code := strings.Join(args[i+1:], " "); code != "-" {
				c.powerShell(code)
				return true
			}
		case abbreviates(option, "-encodedcommand"), option == "-ec", abbreviates(option, "-workingdirectory"), option == "-wd":
			if option != "-ex" {
				c.hidden("PowerShell's " + arg + " cannot be followed")
				return true
			}
		case strings.HasSuffix(option, ".ps1"):
			c.each(Script, arg)
			return false
		}
	}
	c.powerShell(c.stdin)
	return true
}

func abbreviates(given, name string) bool { return len(given) > 1 && strings.HasPrefix(name, given) }

// powerShell follows the commands and redirections of simple PowerShell. It
// does not know the language: calls of .NET methods make a script opaque.
func (c *call) powerShell(script string) {
	if computed(script) {
		c.hidden("PowerShell code is computed when the command runs")
	}
	var words []string
	redirected := false
	s := c.state
	end := func() {
		if len(words) > 2 && computed(words[0]) && words[1] == "=" {
			words = words[2:]
		}
		if len(words) > 0 && !computed(words[0]) {
			s = c.powerShellCommand(words, s)
		}
		words = nil
	}
	for script != "" && c.spend(1) {
		switch char := script[0]; {
		case strings.IndexByte(" \t\r,", char) >= 0:
			script = script[1:]
		case char == '#':
			_, script, _ = strings.Cut(script, "\n")
			end()
		case char == '>':
			script = strings.TrimLeft(script, ">")
			if redirected = !strings.HasPrefix(script, "&"); !redirected {
				script = script[min(2, len(script)):]
			}
		case char == '&' && !strings.HasPrefix(script, "&&") && len(words) == 0:
			c.hidden("PowerShell's & runs a command that may be computed")
			script = script[1:]
		case strings.IndexByte(";\n|&{}()", char) >= 0:
			if char == '(' && redirected {
				c.opaque("the target of a redirection is computed when the command runs")
			} else if char == '(' && len(words) > 0 {
				words = append(words, Unknown, Unknown) // and the arguments after the bracket
			}
			script = strings.TrimPrefix(script[1:], "&")
			end()
		default:
			var word string
			word, script = c.powerShellWord(script)
			switch {
			case redirected:
				for _, dir := range s.dirs {
					c.at(s.in(dir)).each(Write, strings.ReplaceAll(word, `\`, "/"))
				}
				redirected = false
			case !strings.HasPrefix(script, ">") || len(word) > 1: // not the 2 of 2>
				words = append(words, word)
			}
		}
	}
	end()
}

func (c *call) powerShellWord(script string) (word, rest string) {
	var out []byte
	var quote byte
	i := 0
	for ; i < len(script) && (quote != 0 || strings.IndexByte(" \t\r\n,;|&{}()>", script[i]) < 0); i++ {
		switch char := script[i]; {
		case char == quote:
			quote = 0
		case quote == 0 && (char == '\'' || char == '"'):
			quote = char
		case quote != '\'' && char == '`' && i+1 < len(script):
			i++
			out = append(out, script[i])
		case quote != '\'' && char == '$', quote == 0 && char == '@':
			if quote != 0 && strings.HasPrefix(script[i:], "$(") {
				c.hidden("a PowerShell string holds a command")
			}
			out = append(out, Unknown...)
		default:
			out = append(out, char)
		}
	}
	word, rest = string(out), script[i:]
	if strings.Contains(word, "]::") || strings.HasPrefix(rest, "(") && strings.Contains(word, ".") {
		c.opaque("PowerShell calls a .NET method")
	}
	if strings.EqualFold(word, Unknown+"null") {
		word = "/dev/null"
	}
	return word, rest
}

// powerShellAliases are the short names of the cmdlets that matter here.
const powerShellAliases = " sc=set-content ac=add-content clc=clear-content ni=new-item md=new-item ri=remove-item del=remove-item erase=remove-item" +
	" rd=remove-item cpi=copy-item copy=copy-item mi=move-item move=move-item rni=rename-item ren=rename-item epcsv=export-csv" +
	" gc=get-content type=get-content sls=select-string iex=invoke-expression icm=invoke-command saps=start-process start=start-process" +
	" iwr=invoke-webrequest irm=invoke-restmethod cd=set-location sl=set-location chdir=set-location pushd=set-location" +
	" push-location=set-location popd=set-location pop-location=set-location "

func (c *call) powerShellCommand(words []string, s state) state {
	words = slices.Clone(words)
	if _, after, ok := strings.Cut(powerShellAliases, " "+strings.ToLower(words[0])+"="); ok {
		words[0], _, _ = strings.Cut(after, " ")
	}
	for i, word := range words {
		words[i] = strings.ReplaceAll(word, `\`, "/")
	}
	var after state
	for _, dir := range s.dirs {
		at := c.at(s.in(dir))
		switch name := strings.ToLower(words[0]); {
		case name == "set-location":
			at.name = name
			after = after.merge(at.changeDir(parseCmdlet(words[1:]).paths("-path -literalpath", 0)).merged())
		case oneOf(name, "if else elseif foreach for while try catch finally % ?"), strings.HasPrefix(name, "-"), strings.HasPrefix(name, ".") && !strings.Contains(name, "/") && name != ".":
			after = s
		default:
			at.run(words)
			after = s
		}
	}
	return after
}
