package toolchain

import (
	"encoding/json"
	"encoding/xml"
	"errors"
	"io"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/paddock-sandbox/paddock/internal/abspath"
)

// Each function here returns a cleaner for one format. It keeps only the listed keys, takes the user
// and password out of URLs, and drops what still looks like a credential. It gives "" for a broken file.

// keepLines is for files of one setting a line, with or without [sections]. Keys may have wildcards.
func keepLines(separator, keys string) func(string) string {
	listed := func(key string) bool {
		return slices.ContainsFunc(strings.Fields(keys), func(pattern string) bool {
			// Keys can hold URLs, and a wildcard stops at a slash.
			ok, _ := path.Match(pattern, strings.ReplaceAll(key, "/", "_"))
			return ok
		})
	}
	return func(text string) string {
		var clean strings.Builder
		kept := false
		for _, line := range logicalLines(text, separator) {
			nested := strings.HasPrefix(separator, ":") && strings.TrimLeft(line, " \t") != line
			line = withoutUserinfo(strings.TrimSpace(line))
			key, value, _ := strings.Cut(line, separator)
			switch {
			case nested || hasCredential(line) || strings.Contains(line, "${"):
			case strings.HasPrefix(line, "["):
				clean.WriteString(line + "\n")
			case value != "" && listed(strings.TrimSpace(key)):
				clean.WriteString(line + "\n")
				kept = true
			}
		}
		if !kept {
			return ""
		}
		return clean.String()
	}
}

// logicalLines joins a value that goes on after a backslash, as Gradle's do, or as indented URLs, as pip's do.
func logicalLines(text, separator string) (lines []string) {
	for line := range strings.Lines(text) {
		last := len(lines) - 1
		word := strings.TrimSpace(line)
		indentedURL := word != "" && line[0] != word[0] && strings.HasPrefix(word, "http") && strings.Contains(strings.Split(word, "=")[0], "://")
		switch {
		case separator != "=" || last < 0:
			lines = append(lines, line)
		case strings.HasSuffix(strings.TrimSpace(lines[last]), `\`) && !strings.HasPrefix(strings.TrimSpace(lines[last]), "#"):
			lines[last] = strings.TrimSuffix(strings.TrimSpace(lines[last]), `\`) + word
		case indentedURL:
			lines[last] = strings.TrimSpace(lines[last]) + " " + word
		default:
			lines = append(lines, line)
		}
	}
	return lines
}

func keepTOML(keys string) func(string) string { return keepTop(keys, toml.Unmarshal, toml.Marshal) }
func keepJSON(keys string) func(string) string { return keepTop(keys, json.Unmarshal, json.Marshal) }

func keepTop(keys string, decode func([]byte, any) error, encode func(any) ([]byte, error)) func(string) string {
	return func(text string) string {
		var document map[string]any
		if decode([]byte(text), &document) != nil {
			return ""
		}
		maps.DeleteFunc(document, func(key string, _ any) bool { return !slices.Contains(strings.Fields(keys), key) })
		clean, err := encode(cleanValue(document))
		if err != nil || len(document) == 0 {
			return ""
		}
		return string(clean)
	}
}

func cleanValue(value any) any {
	switch value := value.(type) {
	case string:
		return cleanText(value)
	case []any:
		for i := range value {
			value[i] = cleanValue(value[i])
		}
	case map[string]any:
		for key := range value {
			value[key] = cleanValue(value[key])
			// A compiler cache would need the host's daemon. Composer keeps request headers in options.
			dropped := slices.Contains([]string{"rustc-wrapper", "options"}, key)
			if dropped || strings.Contains(key, "credential") || hasCredential(key+"=") {
				delete(value, key)
			}
		}
	}
	return value
}

func cleanText(text string) string {
	if text = withoutUserinfo(text); hasCredential(text) {
		return ""
	}
	return text
}

// keepXML takes paths of elements from below the root one.
func keepXML(paths string) func(string) string {
	onAPath := func(at string) bool {
		return slices.ContainsFunc(strings.Fields(paths), func(kept string) bool { return abspath.Within("/"+kept, at) || abspath.Within(at, "/"+kept) })
	}
	return func(text string) string {
		var clean strings.Builder
		decoder, encoder := xml.NewDecoder(strings.NewReader(text)), xml.NewEncoder(&clean)
		// The settings that matter are ASCII, whatever encoding the file declares.
		decoder.CharsetReader = func(_ string, input io.Reader) (io.Reader, error) { return input, nil }
		for open := []string{}; ; {
			token, err := decoder.Token()
			switch token := token.(type) {
			case xml.StartElement:
				at := "/"
				if len(open) > 0 {
					at = path.Join(open[len(open)-1], token.Name.Local)
				}
				if !onAPath(at) {
					err = decoder.Skip()
					break
				}
				open = append(open, at)
				err = encoder.EncodeToken(cleanElement(token))
			case xml.EndElement:
				open = open[:len(open)-1]
				err = encoder.EncodeToken(xml.EndElement{Name: xml.Name{Local: token.Name.Local}})
			case xml.CharData:
				err = encoder.EncodeToken(xml.CharData(cleanText(strings.TrimSpace(string(token)))))
			}
			if errors.Is(err, io.EOF) && encoder.Close() == nil {
				return clean.String()
			}
			if err != nil {
				return ""
			}
		}
	}
}

func cleanElement(element xml.StartElement) xml.StartElement {
	clean := xml.StartElement{Name: xml.Name{Local: element.Name.Local}}
	for _, attribute := range element.Attr {
		if attribute.Name.Space == "" && attribute.Name.Local != "xmlns" {
			clean.Attr = append(clean.Attr, xml.Attr{Name: attribute.Name, Value: cleanText(attribute.Value)})
		}
	}
	return clean
}

// settingValue finds "<key>value<", or "key=value" or "key: value" at the start of a line.
func settingValue(text, key string) string {
	parts := strings.Split(text, "<!--")
	for i := 1; i < len(parts); i++ {
		_, parts[i], _ = strings.Cut(parts[i], "-->")
	}
	text = strings.Join(parts, "")
	if _, after, ok := strings.Cut(text, "<"+key+">"); ok {
		value, _, _ := strings.Cut(after, "<")
		return strings.TrimSpace(value)
	}
	for line := range strings.Lines(strings.TrimPrefix(text, "\ufeff")) {
		rest, ok := strings.CutPrefix(line, key)
		if rest = strings.TrimSpace(rest); ok && (strings.HasPrefix(rest, "=") || strings.HasPrefix(rest, ":")) {
			return strings.Trim(rest[1:], ` "'`)
		}
	}
	return ""
}
