package policy

import (
	"errors"
	"fmt"
	"path"
	"strconv"
	"strings"
	"time"

	"github.com/paddock-sandbox/paddock/policy/internal/flattoml"
)

func checkVersion(v flattoml.Value) error {
	version, err := strconv.ParseFloat(strings.TrimSpace(v.Text), 64)
	switch {
	case err == nil && version > formatVersion:
		return fmt.Errorf("version %s is newer than this paddock, which reads version %d; upgrade paddock", v.Text, formatVersion)
	case err != nil || version != formatVersion:
		return fmt.Errorf("%q is not a version; write version = %d", v.Text, formatVersion)
	}
	return nil
}

func parsePosture(text string) (Action, error) {
	switch posture := Action(strings.ToLower(strings.TrimSpace(text))); posture {
	case Allow, Ask, Deny:
		return posture, nil
	}
	return "", fmt.Errorf(`%q is not a posture; write "allow", "ask" or "deny"`, text)
}

func textValue(v flattoml.Value) (string, error) {
	if v.Kind != flattoml.String {
		return "", errors.New("expected text; put it in quotes")
	}
	return strings.TrimSpace(v.Text), nil
}

func boolValue(v flattoml.Value) (bool, error) {
	text := strings.ToLower(strings.TrimSpace(v.Text))
	if text != "true" && text != "false" {
		return false, errors.New("expected true or false")
	}
	return text == "true", nil
}

func fileValue(v flattoml.Value) (string, error) {
	text, err := textValue(v)
	if err != nil {
		return "", err
	}
	if text == "" || strings.ContainsAny(text, "*\x00") || text[0] == '$' || text[0] == '@' {
		return "", fmt.Errorf(`%q is not one file; write its path, from the project, "~/" or "/"`, text)
	}
	if strings.HasPrefix(text, "~/") || strings.HasPrefix(text, "./~") {
		return text, nil
	}
	return path.Clean(text), nil
}

func cacheValue(v flattoml.Value) (string, error) {
	path, err := fileValue(v)
	if err == nil && !strings.HasPrefix(path, "/") && !strings.HasPrefix(path, "~/") {
		return "", fmt.Errorf(`%q is not a cache of the host's; name its folder from HOME or the root, such as "~/.cache/zig"`, path)
	}
	return path, err
}

func checkVariable(name string) error {
	if name == "" || '0' <= name[0] && name[0] <= '9' || strings.ContainsFunc(name, func(r rune) bool { return !isWordRune(r) }) {
		return fmt.Errorf("%q cannot name a variable; use letters, digits and _", name)
	}
	return nil
}

func checkWord(text, punctuation, wanted string) error {
	if text == "" || strings.ContainsFunc(text, func(r rune) bool { return !isWordRune(r) && !strings.ContainsRune(punctuation, r) }) {
		return fmt.Errorf("%q will not do; write %s", text, wanted)
	}
	return nil
}

func variablePatternValue(v flattoml.Value) (string, error) {
	text, err := textValue(v)
	if err == nil && checkVariable(strings.ReplaceAll(text, "*", "_")) != nil {
		err = fmt.Errorf("%q cannot name a variable; use letters, digits, _ and *, and give values in env.set", text)
	}
	return text, err
}

func countValue(v flattoml.Value) (int64, error) {
	base := 10
	if v.Kind == flattoml.Number {
		base = 0
	}
	n, err := strconv.ParseInt(strings.TrimSuffix(strings.TrimSpace(v.Text), ".0"), base, 64)
	if err != nil || n < 1 {
		return 0, fmt.Errorf("%q is not a count; write a whole number above 0", v.Text)
	}
	return n, nil
}

func portValue(v flattoml.Value) (int, error) {
	n, err := countValue(v)
	if err != nil || n > 65535 {
		return 0, fmt.Errorf("%q is not a port; write a number from 1 to 65535", v.Text)
	}
	return int(n), nil
}

func cpusValue(v flattoml.Value) (float64, error) {
	if n, err := strconv.ParseFloat(strings.TrimSpace(v.Text), 64); err == nil && n >= 0.01 && n <= 1e6 {
		return n, nil
	}
	return 0, fmt.Errorf("%q is not a number of CPUs; write one from 0.01 up, such as 2 or 0.5", v.Text)
}

// sizeValue reads 4GiB and 4G as powers of 1024, and 4GB as a power of 1000.
func sizeValue(v flattoml.Value) (int64, error) {
	text := strings.ToLower(strings.TrimSpace(v.Text))
	number := strings.TrimRight(text, "kmgtib")
	unit := strings.TrimPrefix(text, number)
	size, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
	if unit != "" && unit != "b" {
		step, power := 1024.0, strings.IndexByte("kmgt", unit[0])+1
		switch {
		case power > 0 && unit[1:] == "b":
			step = 1000
		case power == 0 || unit[1:] != "" && unit[1:] != "i" && unit[1:] != "ib":
			size = 0
		}
		for range power {
			size *= step
		}
	}
	if err == nil && size >= 1e6 && size < 1<<62 {
		return int64(size), nil
	}
	return 0, fmt.Errorf(`%q is not a size of 1 MB or more; write it with a unit, such as "512MiB" or "4GiB"`, v.Text)
}

func durationValue(v flattoml.Value) (time.Duration, error) {
	d, err := time.ParseDuration(strings.ToLower(strings.ReplaceAll(v.Text, " ", "")))
	if err != nil || d <= 0 {
		return 0, fmt.Errorf(`%q is not a length of time; write it with a unit, such as "90s", "30m" or "2h"`, v.Text)
	}
	return d, nil
}
