package egress

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"mime"
	"mime/multipart"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

const (
	formInMemory = 256 << 10 // a larger one waits on disk while it is read
	largestJSON  = 64 << 20
	longestField = 128
	mostIntents  = 8
)

// Reading a JSON body takes as much memory as it is long, so only a few are read at once.
var formReaders = make(chan struct{}, 4)

// intents is what a server might take a request for. Many let a header, the query or a form
// name another method than the request line does, and some let a header name another path.
type intents struct {
	methods []string
	paths   []*url.URL
}

// unreadable is a request whose meaning cannot be told.
type unreadable struct{ error }

func readIntents(r *http.Request, path *url.URL) *intents {
	asked := &intents{methods: []string{r.Method}, paths: []*url.URL{path}}
	for name, values := range r.Header {
		for _, value := range values {
			switch name := letters(name); {
			case overridesMethod(name):
				asked.addMethods(value)
			case name == "xoriginalurl" || name == "xoriginaluri" || name == "xrewriteurl":
				asked.addPath(value)
			}
		}
	}
	_ = scanFields(strings.NewReader(path.RawQuery), func(name, value string) {
		if isMethodField(name) || overridesMethod(letters(name)) {
			asked.addMethods(value)
		}
	})
	return asked
}

// letters keeps what is left of a name after any server has tidied it.
func letters(name string) string {
	return strings.Map(func(r rune) rune {
		if r < 'a' || r > 'z' {
			return -1
		}
		return r
	}, strings.ToLower(name))
}

func overridesMethod(name string) bool {
	return name == "xhttpmethodoverride" || name == "xhttpmethod" || name == "xmethodoverride" || name == "httpmethod"
}

// isMethodField knows "_method", and spellings such as ".method" that PHP turns into it.
func isMethodField(name string) bool {
	return letters(name) == "method" && !strings.HasPrefix(strings.ToLower(name), "method")
}

// changingMethods stands in where too much is named to judge it one by one.
func changingMethods() string { return "GET POST PUT PATCH DELETE" }

func (asked *intents) addMethods(value string) {
	if len(asked.methods) >= mostIntents || len(value) >= longestField/2 {
		value = changingMethods()
	}
	for method := range strings.FieldsFuncSeq(strings.ToUpper(value), func(r rune) bool { return r < 'A' || r > 'Z' }) {
		if !slices.Contains(asked.methods, method) {
			asked.methods = append(asked.methods, method)
		}
	}
}

func (asked *intents) addPath(value string) {
	path, err := url.ParseRequestURI(value)
	if err != nil || len(asked.paths) >= mostIntents {
		path = &url.URL{Path: "/.."} // which only a rule for every path allows, and every deny stops
	}
	if !slices.ContainsFunc(asked.paths, func(known *url.URL) bool { return *known == *path }) {
		asked.paths = append(asked.paths, path)
	}
}

func (asked *intents) onlyDownloads() bool {
	return !slices.ContainsFunc(asked.methods, func(method string) bool { return method != http.MethodGet && method != http.MethodHead })
}

// dropHostOverrides leaves a server no other name than the one that was judged.
func dropHostOverrides(h http.Header) {
	maps.DeleteFunc(h, func(name string, _ []string) bool {
		return slices.Contains([]string{"xhost", "xforwardedhost", "xforwardedserver", "xoriginalhost", "xhttphostoverride"}, letters(name))
	})
}

// readForm adds the methods that the body of a POST names, which is where frameworks look for
// them. Such a body is taken in whole before any of it is sent. Call release after sending.
func (asked *intents) readForm(r *http.Request) (release func(), err error) {
	release = func() {}
	if !strings.EqualFold(r.Method, http.MethodPost) || r.ContentLength == 0 {
		return release, nil
	}
	scan, err := formScanner(r.Header)
	if err != nil || scan == nil {
		return release, err
	}
	body, release, err := spool(r.Body)
	if err != nil {
		return release, err
	}
	r.Body = io.NopCloser(io.NewSectionReader(body, 0, body.Size()))
	formReaders <- struct{}{}
	defer func() { <-formReaders }()
	err = scan(body, func(name, value string) {
		if isMethodField(name) {
			asked.addMethods(value)
		}
	})
	if err != nil {
		return release, unreadable{fmt.Errorf("request rules apply here, and the body cannot be searched for a _method field: %w", err)}
	}
	return release, nil
}

type fieldScanner func(body io.Reader, field func(name, value string)) error

// formScanner returns nil for a body that no framework takes fields from.
func formScanner(h http.Header) (fieldScanner, error) {
	contentType := strings.Join(h.Values("Content-Type"), ", ")
	kind := strings.ToLower(strings.TrimSpace(contentType))
	encoding := strings.Join(h.Values("Content-Encoding"), ",")
	compressed := encoding != "" && !strings.EqualFold(encoding, "identity")
	isForm, isMultipart := kind == "" || strings.Contains(kind, "x-www-form-urlencoded"), strings.Contains(kind, "multipart/")
	switch {
	case len(h.Values("Content-Type")) > 1, compressed && (isMultipart || isForm && kind != ""):
		return nil, unreadable{errors.New("request rules apply here, so a form must have one Content-Type and no Content-Encoding")}
	case strings.HasPrefix(kind, "multipart/"):
		return func(body io.Reader, field func(name, value string)) error { return scanParts(contentType, body, field) }, nil
	case isForm:
		return scanFields, nil
	case strings.HasPrefix(kind, "application/grpc"), strings.HasPrefix(kind, "application/connect"):
		return nil, nil // streams, which may never end
	case strings.Contains(kind, "/json") || strings.Contains(kind, "+json"):
		return scanJSON, nil
	}
	return nil, nil
}

// spool reads a body to its end, so that it can be read twice.
func spool(body io.Reader) (whole *io.SectionReader, release func(), err error) {
	release = func() {}
	start, err := io.ReadAll(io.LimitReader(body, formInMemory))
	if err != nil || len(start) < formInMemory {
		return io.NewSectionReader(bytes.NewReader(start), 0, int64(len(start))), release, err
	}
	// It never has a name, so the sandbox cannot change it between the two readings.
	file, err := os.OpenFile(os.TempDir(), os.O_RDWR|unix.O_TMPFILE, 0o600)
	if err != nil {
		return nil, release, err
	}
	size, err := io.Copy(file, io.MultiReader(bytes.NewReader(start), body))
	return io.NewSectionReader(file, 0, size), func() { file.Close() }, err
}

// scanFields reads a query or a plain form of any length. It keeps the end of a long name and the
// start of a long value.
func scanFields(body io.Reader, field func(name, value string)) error {
	var name, value []byte
	inValue := false
	unescape := func(text []byte) string {
		if plain, err := url.QueryUnescape(string(text)); err == nil {
			return plain
		}
		return string(text)
	}
	for reader := bufio.NewReader(body); ; {
		c, err := reader.ReadByte()
		switch {
		case err != nil && !errors.Is(err, io.EOF):
			return err
		case err != nil || c == '&' || c == ';':
			if inValue && len(value) == longestField {
				field(unescape(name), changingMethods())
			} else if inValue {
				field(unescape(name), unescape(value))
			}
			if err != nil {
				return nil
			}
			name, value, inValue = name[:0], value[:0], false
		case inValue:
			if len(value) < longestField {
				value = append(value, c)
			}
		case c == '=':
			inValue = true
		default:
			if name = append(name, c); len(name) > 2*longestField {
				name = append(name[:0], name[longestField:]...)
			}
		}
	}
}

func scanParts(contentType string, body io.Reader, field func(name, value string)) error {
	_, parameters, err := mime.ParseMediaType(contentType)
	if err != nil {
		return err
	}
	for parts := multipart.NewReader(body, parameters["boundary"]); ; {
		part, err := parts.NextPart()
		if err == io.EOF { //nolint:errorlint // A wrapped EOF means a body that is cut short.
			return nil
		}
		if err != nil {
			return err
		}
		name := part.FormName()
		// Other parsers find a name in headers that this one rejects.
		if (name == "" || len(part.Header["Content-Disposition"]) > 1) && strings.Contains(letters(fmt.Sprint(part.Header)), "method") {
			name = "_method"
		}
		value, err := io.ReadAll(io.LimitReader(part, longestField))
		if err != nil {
			return err
		}
		field(name, string(value))
	}
}

func scanJSON(body io.Reader, field func(name, value string)) error {
	text, err := io.ReadAll(io.LimitReader(body, largestJSON+1))
	if err != nil {
		return err
	}
	if len(text) > largestJSON {
		return errors.New("it is JSON of more than 64 MiB")
	}
	var object map[string]json.RawMessage
	mayName := bytes.Contains(text, []byte("_method")) || bytes.Contains(text, []byte(`\u00`))
	if mayName && json.Unmarshal(text, &object) == nil && object["_method"] != nil {
		method := string(object["_method"])
		_ = json.Unmarshal(object["_method"], &method)
		field("_method", method)
	}
	return nil
}
