package egress

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
)

// shortestSecret keeps placeholder keys such as "ollama" or "dummy" from being
// blanked wherever the model uses the word.
const shortestSecret = 12

// redactor blanks secrets in what goes back into the sandbox. Lengths stay the
// same, so Content-Length stays true.
type redactor [][]byte

func (r redactor) with(secret string) redactor {
	if len(secret) < shortestSecret || slices.ContainsFunc(r, func(known []byte) bool { return string(known) == secret }) {
		return r
	}
	return append(r, []byte(secret))
}

func (r redactor) blank(b []byte) {
	for _, secret := range r {
		for rest := b; ; {
			i := bytes.Index(rest, secret)
			if i < 0 {
				break
			}
			copy(rest[i:], bytes.Repeat([]byte("*"), len(secret)))
			rest = rest[i+len(secret):]
		}
	}
}

// unsettled is the length of the last word of b, as far as it could grow into
// a secret. It must not depend on how much of a secret the word matches: a
// client that has its guesses echoed could then read the secret, letter by
// letter, from the sizes of the chunks it gets.
func (r redactor) unsettled(b []byte) int {
	longest := 0
	for _, secret := range r {
		n := 0
		for n < min(len(secret)-1, len(b)) && inWord(b[len(b)-1-n], secret) {
			n++
		}
		longest = max(longest, n)
	}
	return longest
}

func inWord(c byte, secret []byte) bool {
	const usual = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_.+/=~"
	return strings.IndexByte(usual, c) >= 0 || bytes.IndexByte(secret, c) >= 0
}

func (r redactor) text(s string) string {
	b := []byte(s)
	r.blank(b)
	return string(b)
}

func (r redactor) header(h http.Header) {
	if len(r) == 0 {
		return
	}
	for _, values := range h {
		for i, value := range values {
			values[i] = r.text(value)
		}
	}
}

// response filters everything but the frames after a protocol switch, where
// holding back a byte could stall the conversation.
func (r redactor) response(response *http.Response) {
	r.header(response.Header)
	response.Status = r.text(response.Status)
	if len(r) > 0 && response.StatusCode != http.StatusSwitchingProtocols {
		framed := strings.HasPrefix(response.Header.Get("Content-Type"), "application/grpc")
		response.Body = &redactingBody{ReadCloser: response.Body, secrets: r, framed: framed}
	}
}

// redactingBody holds back only an unfinished word. An event ends in a newline,
// which no secret holds, so events are never delayed.
type redactingBody struct {
	io.ReadCloser
	secrets redactor
	framed  bool // gRPC, whose messages have no last character to wait for
	frames  frames
	ready   bytes.Buffer
	held    []byte
	err     error
}

func (b *redactingBody) Read(p []byte) (int, error) {
	for b.ready.Len() == 0 && b.err == nil && len(p) > 0 {
		var n int
		n, b.err = b.ReadCloser.Read(p)
		b.held = append(b.held, p[:n]...)
		b.secrets.blank(b.held)
		settled := len(b.held)
		if whole := b.framed && b.frames.endAfter(p[:n]); !whole && !errors.Is(b.err, io.EOF) {
			settled -= b.secrets.unsettled(b.held)
		}
		b.ready.Write(b.held[:settled])
		b.held = append(b.held[:0], b.held[settled:]...)
	}
	if b.ready.Len() == 0 {
		return 0, b.err
	}
	return b.ready.Read(p)
}

// frames follows gRPC's messages: a flag, four bytes of length, and that many more.
type frames struct {
	header []byte
	left   int
}

// endAfter takes the next bytes of the stream, and reports whether a message ends with them.
func (f *frames) endAfter(b []byte) bool {
	const headerSize = 5
	for len(b) > 0 {
		if f.left > 0 {
			n := min(f.left, len(b))
			f.left, b = f.left-n, b[n:]
		} else if f.header, b = append(f.header, b[0]), b[1:]; len(f.header) == headerSize {
			f.header, f.left = f.header[:0], int(binary.BigEndian.Uint32(f.header[1:]))
		}
	}
	return f.left == 0 && len(f.header) == 0
}

// redactingWriter covers the headers of 1xx responses, which bypass response.
type redactingWriter struct {
	http.ResponseWriter
	secrets redactor
}

func (w redactingWriter) WriteHeader(status int) {
	w.secrets.header(w.Header())
	w.ResponseWriter.WriteHeader(status)
}

func (w redactingWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

// decompress deals with a server that compresses although it was asked not to.
func decompress(response *http.Response) error {
	encoding := strings.ToLower(strings.Join(response.Header.Values("Content-Encoding"), ","))
	if encoding == "" || encoding == "identity" || response.Body == http.NoBody {
		return nil
	}
	if encoding != "gzip" {
		return fmt.Errorf("the answer is encoded as %q, which cannot be searched for the key", encoding)
	}
	plain, err := gzip.NewReader(response.Body)
	if err != nil {
		return err
	}
	response.Body = struct {
		io.Reader
		io.Closer
	}{plain, response.Body}
	response.ContentLength = -1
	response.Header.Del("Content-Length")
	response.Header.Del("Content-Encoding")
	return nil
}
