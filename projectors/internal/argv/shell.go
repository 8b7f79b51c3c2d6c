package argv

import (
	"fmt"
	"strings"
	"unicode/utf8"
)

// ShellWord quotes a word for sh, in text that an agent's config can hold: a byte that is not UTF-8 is left to printf.
func ShellWord(word string) string {
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_./"
	if word != "" && strings.Trim(word, plain) == "" {
		return word
	}
	var quoted strings.Builder
	for word != "" {
		r, size := utf8.DecodeRuneInString(word)
		switch {
		case r == '\'':
			quoted.WriteString(`'\''`)
		case r == utf8.RuneError && size == 1:
			fmt.Fprintf(&quoted, `'"$(printf '\%o')"'`, word[0])
		default:
			quoted.WriteRune(r)
		}
		word = word[size:]
	}
	return "'" + quoted.String() + "'"
}
