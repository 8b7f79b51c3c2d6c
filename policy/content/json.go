package content

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"
)

// readObject returns each member of a JSON object as text in one spelling. That keeps the order of
// nested keys, which matters in "exports". A key given twice is an error, since parsers differ on it.
func readObject(data []byte) (map[string]string, error) {
	data = bytes.TrimPrefix(data, []byte("\xef\xbb\xbf"))
	if !utf8.Valid(data) || !json.Valid(data) {
		return nil, errors.New("it is not valid JSON")
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	if first, _ := decoder.Token(); first != json.Delim('{') {
		return nil, errors.New("it is not a JSON object")
	}
	members := map[string]string{}
	for decoder.More() {
		token, err := decoder.Token()
		key, _ := token.(string)
		var value json.RawMessage
		if err = errors.Join(err, decoder.Decode(&value)); err != nil {
			return nil, err
		}
		if _, twice := members[key]; twice {
			return nil, fmt.Errorf("it has the key %q twice", key)
		}
		members[key] = respell(value)
	}
	return members, nil
}

// respell takes valid JSON, drops its blanks, and writes each string as encoding/json would.
func respell(value []byte) string {
	var out []byte
	for at := 0; at < len(value); at++ {
		if c := value[at]; c != '"' {
			if c > ' ' {
				out = append(out, c)
			}
			continue
		}
		start := at
		for at++; value[at] != '"'; at++ {
			if value[at] == '\\' {
				at++
			}
		}
		var text string
		_ = json.Unmarshal(value[start:at+1], &text) // it is valid
		quoted, _ := json.Marshal(text)              // a string always encodes
		out = append(out, quoted...)
	}
	return string(out)
}

// readTexts reads an object whose values are strings. One that is absent or null is empty.
func readTexts(object string) (map[string]string, error) {
	if object == "" || object == "null" {
		return nil, nil
	}
	members, err := readObject([]byte(object))
	for key, value := range members {
		var text string
		if !strings.HasPrefix(value, `"`) || json.Unmarshal([]byte(value), &text) != nil {
			return nil, fmt.Errorf("the value of %q is not a string", key)
		}
		members[key] = text
	}
	return members, err
}

// stopsAtConflict reports whether the first thing in data that is not JSON is a conflict marker of
// git's, inside the value. No parser gets past that, however lenient it is.
func stopsAtConflict(data []byte) bool {
	broken, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(data, new(json.RawMessage)))
	if !ok || broken.Offset < 1 {
		return false
	}
	before, rest := data[:broken.Offset-1], data[broken.Offset-1:]
	return bytes.HasPrefix(rest, []byte("<<<<<<< ")) && !json.Valid(before)
}
