package questions

import (
	"testing"

	"github.com/paddock-sandbox/paddock/runtime/internal/outside/state"
)

func TestLeftQuestionsOfVersion1Open(t *testing.T) {
	left, err := Left(state.Project{Dir: "testdata/v1"})
	if err != nil || len(left) != 1 || left[0].Keeps.Words() != "net example.org:443" || left[0].Command() != "paddock allow --save 1" {
		t.Errorf("got %+v, %v", left, err)
	}
}
