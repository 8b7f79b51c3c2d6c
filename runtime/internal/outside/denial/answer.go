package denial

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/paddock-sandbox/paddock/internal/pathjson"
	"github.com/paddock-sandbox/paddock/internal/printable"
)

const answersFile = "answers.jsonl"

// Answer is sandbox.Answer, which documents the fields.
type Answer struct {
	Time      time.Time `json:"time"`
	ID        int       `json:"id,omitempty"`
	Sandbox   string    `json:"sandbox,omitempty"`
	Operation string    `json:"operation"`
	Target    string    `json:"target"`
	Program   string    `json:"program,omitempty"`
	Allowed   bool      `json:"allowed"`
	Saved     bool      `json:"saved"`
	Note      string    `json:"note,omitempty"`
}

type storedAnswer struct {
	Version int `json:"version"`
	Answer
}

// Text says what was decided, and is safe to print.
func (a Answer) Text() string {
	text := "denied"
	if a.Allowed {
		text = "allowed"
	}
	text += " " + a.Operation + " " + a.Target
	if a.Sandbox != "" {
		text += " in " + a.Sandbox
	}
	if a.Saved && a.Allowed {
		text += ", and saved for this project"
	} else if a.Saved {
		text += ", and removed from the saved answers"
	}
	if a.Note != "" {
		text += "; " + a.Note
	}
	return printable.Text(text)
}

// Answered records what the person decided. Only a person adds these, so they need no bound.
func (l *Log) Answered(answer Answer) {
	l.disk.Lock()
	defer l.disk.Unlock()
	err := l.makeFolder()
	if err == nil {
		err = appendAnswer(l.path(""), answer)
	}
	l.note(err)
}

// AnsweredLater adds an answer to the log of the ended run that asked, if that is still kept.
func AnsweredLater(logsDir string, asked time.Time, answer Answer) error {
	for _, name := range folders(logsDir) {
		if record, _ := parseFolder(name); record.Run == answer.Sandbox && !record.Started.After(asked) {
			return appendAnswer(filepath.Join(logsDir, name), answer)
		}
	}
	return nil
}

func appendAnswer(dir string, answer Answer) error {
	line, err := pathjson.Marshal(storedAnswer{version, answer})
	if err != nil {
		return err
	}
	file, err := os.OpenFile(filepath.Join(dir, answersFile), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return fmt.Errorf("cannot log the answer: %w", err)
	}
	_, err = file.Write(append(line, '\n'))
	return errors.Join(err, file.Close())
}

func (r *Record) loadAnswers(dir string) error {
	return eachLine(filepath.Join(dir, answersFile), func(line []byte) error {
		// The last line of a live or killed run may be partial.
		if !bytes.HasSuffix(line, []byte("\n")) {
			return nil
		}
		var stored storedAnswer
		err := pathjson.Unmarshal(line, &stored)
		r.Answers = append(r.Answers, stored.Answer)
		return err
	})
}
