package gitrepo

import (
	"bytes"
	"fmt"
	"strings"
)

// Setting is one line of a git config file. Section and key are in lower case.
type Setting struct {
	Section, Subsection, Key, Value string
}

func (s Setting) is(section, key string) bool {
	return s.Section == section && s.Subsection == "" && s.Key == key
}

func (s Setting) name() string {
	if s.Subsection == "" {
		return s.Section + "." + s.Key
	}
	return s.Section + "." + s.Subsection + "." + s.Key
}

// lastValue is the value that git would use for a key without a subsection.
func lastValue(settings []Setting, section, key string) string {
	value := ""
	for _, s := range settings {
		if s.is(section, key) {
			value = s.Value
		}
	}
	return value
}

// ParseConfig reads git's config syntax. The INI libraries each differ from git on
// some quoting or header form, and a difference here is a script left unprotected.
// Like git, it yields the settings before an error.
func ParseConfig(data []byte) ([]Setting, error) {
	data = bytes.TrimPrefix(data, []byte("\xef\xbb\xbf"))
	p := configParser{text: strings.ReplaceAll(string(data), "\r\n", "\n")}
	var settings []Setting
	var header Setting
	for p.at < len(p.text) {
		ok := true
		switch c := p.peek(); {
		case c == '\n' || isBlank(c):
			p.at++
		case c == '#' || c == ';':
			p.skipLine()
		case c == '[':
			header, ok = p.header()
		case isLetter(c):
			s := header
			if s.Key, s.Value, ok = p.assignment(); ok {
				settings = append(settings, s)
			}
		default:
			p.at++
			ok = false
		}
		if !ok {
			return settings, fmt.Errorf("bad config line %d", 1+strings.Count(p.text[:max(p.at-1, 0)], "\n"))
		}
	}
	return settings, nil
}

type configParser struct {
	text string
	at   int
}

func isBlank(c byte) bool  { return c == ' ' || c == '\t' || c == '\r' }
func isLetter(c byte) bool { return c|0x20 >= 'a' && c|0x20 <= 'z' }
func isKeyByte(c byte) bool {
	return isLetter(c) || c >= '0' && c <= '9' || c == '-'
}

// peek reads the end of the text as the end of a line.
func (p *configParser) peek() byte {
	if p.at >= len(p.text) {
		return '\n'
	}
	return p.text[p.at]
}

func (p *configParser) next() byte {
	c := p.peek()
	p.at = min(p.at+1, len(p.text))
	return c
}

func (p *configParser) take(wanted func(byte) bool) string {
	start := p.at
	for p.at < len(p.text) && wanted(p.text[p.at]) {
		p.at++
	}
	return p.text[start:p.at]
}

func (p *configParser) skipLine() { p.take(func(c byte) bool { return c != '\n' }) }

// header reads [section], [section "subsection"] or the older [section.subsection].
func (p *configParser) header() (Setting, bool) {
	p.at++
	name := strings.ToLower(p.take(func(c byte) bool { return isKeyByte(c) || c == '.' }))
	if p.take(isBlank) != "" {
		if p.next() != '"' {
			return Setting{}, false
		}
		full := []byte(name + ".")
		for c := p.next(); c != '"'; c = p.next() {
			if c == '\\' {
				c = p.next()
			}
			if c == '\n' {
				return Setting{}, false
			}
			full = append(full, c)
		}
		name = string(full)
	}
	section, subsection, _ := strings.Cut(name, ".")
	return Setting{Section: section, Subsection: subsection}, p.next() == ']' && name != ""
}

func (p *configParser) assignment() (key, value string, ok bool) {
	key = strings.ToLower(p.take(isKeyByte))
	p.take(func(c byte) bool { return c == ' ' || c == '\t' })
	switch p.next() {
	case '\n':
		return key, "true", true
	case '=':
		value, ok = p.value()
	}
	return key, value, ok
}

func (p *configParser) value() (string, bool) {
	var value []byte
	kept, quoted := 0, false
	for {
		switch c := p.next(); {
		case c == '\n':
			// git holds values as C strings.
			text, _, _ := strings.Cut(string(value[:kept]), "\x00")
			return text, !quoted
		case !quoted && isBlank(c):
			if len(value) > 0 {
				value = append(value, c)
			}
			continue
		case !quoted && (c == '#' || c == ';'):
			p.skipLine()
			continue
		case c == '"':
			quoted = !quoted
		case c == '\\':
			escape := strings.IndexByte("\ntbn\\\"", p.next())
			if escape < 0 {
				return "", false
			}
			if escape > 0 {
				value = append(value, " \t\b\n\\\""[escape])
			}
		default:
			value = append(value, c)
		}
		kept = len(value)
	}
}

// isFalse follows git's spellings.
func isFalse(value string) bool {
	switch strings.ToLower(value) {
	case "", "false", "no", "off", "0":
		return true
	}
	return false
}
