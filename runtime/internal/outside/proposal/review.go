package proposal

import (
	"cmp"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/aymanbagabas/go-udiff"
)

// Review returns the change as a unified diff that is safe on a terminal, and says
// why the proposal can no longer be applied, if it cannot.
func (p Proposal) Review() (diff, obstacle string) {
	now, err := p.current()
	if p.Version == patchVersion {
		now = target{exists: true}
		_, now.content, p.Content, err = p.patched()
		p.Base = now.digest()
	}
	switch {
	case err != nil:
		obstacle = visible(err.Error())
	case now.digest() != p.Base:
		obstacle = "the file has changed since"
	}
	from := "a/" + p.Path
	if !now.exists {
		from = "/dev/null"
		diff = "new file\n"
		if p.executable() {
			diff = "new executable file\n"
		}
	}
	from, to := visible(from), visible("b/"+p.Path)
	// Compared after escaping, which is one to one, so no change can fall out of the diff.
	changes := udiff.Unified(from, to, visible(string(now.content)), visible(string(p.Content)))
	// A new empty file has no lines, and still needs its name shown.
	return diff + cmp.Or(changes, "--- "+from+"\n+++ "+to+"\n"), obstacle
}

// visible writes whatever could move the cursor, reorder text or hide as <U+XXXX>, and
// a byte that is not UTF-8 as <0xXX>. It keeps tabs and line ends.
func visible(text string) string {
	var out strings.Builder
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		switch {
		case r == utf8.RuneError && size == 1:
			fmt.Fprintf(&out, "<0x%02X>", text[0])
		case r == '\n' || r == '\t':
			out.WriteRune(r)
		case !unicode.IsPrint(r) || unicode.In(r, unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point),
			strings.HasPrefix(text, "<U+"), strings.HasPrefix(text, "<0x"):
			fmt.Fprintf(&out, "<U+%04X>", r)
		default:
			out.WriteRune(r)
		}
		text = text[size:]
	}
	return out.String()
}
