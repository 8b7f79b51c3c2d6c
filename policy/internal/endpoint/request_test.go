package endpoint

import (
	"net/url"
	"path"
	"strings"
	"testing"
)

func FuzzParseRule(f *testing.F) {
	for _, text := range []string{"a.test:1", "get *.a.test/x/**", "* [::1]:80/%2a*", "PUT a.test"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		rule, err := ParseRule(text)
		if err != nil {
			return
		}
		if again, err := ParseRule(rule.String()); err != nil || again.String() != rule.String() || !again.Requests.Cover(rule.Requests) {
			t.Errorf("%q became %q, and then %q, %v", text, rule, again, err)
		}
	})
}

// The model is a server that decodes a path some number of times and then cleans it.
func FuzzReadPath(f *testing.F) {
	for _, sent := range []string{"/in/x", "/in/%2e%2e/x", "/in/..%252fx", "//%69n"} {
		f.Add(sent)
	}
	rule, err := ParseRule("GET a.test/in/**")
	if err != nil {
		f.Fatal(err)
	}
	f.Fuzz(func(t *testing.T, sent string) {
		read := ReadPath(sent)
		surely, possibly := rule.Requests.Surely("GET", read), rule.Requests.Possibly("GET", read)
		for served, err := url.PathUnescape(sent); err == nil; served, err = url.PathUnescape(served) {
			if inside := strings.HasPrefix(path.Clean(served)+"/", "/in/"); surely && !inside || inside && !possibly {
				t.Fatalf("%q is served as %q, yet surely = %v and possibly = %v", sent, served, surely, possibly)
			}
			if !strings.Contains(served, "%") {
				break
			}
		}
	})
}
