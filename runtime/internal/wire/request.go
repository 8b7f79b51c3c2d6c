package wire

import "github.com/paddock-sandbox/paddock/policy"

// Request is a question from init that a trapped call waits on. Its message's ID is of init's own
// numbering, and comes back with the Answer. One of the pointers is set.
type Request struct {
	// Program is the name that the caller goes by, which it can choose.
	Program string
	// Withdrawn says that the caller of the request with this ID is gone. It gets no Answer.
	Withdrawn bool

	// Refused asks whether the person lifts a refusal. If they do, a Replan comes before the Answer.
	Refused *Denial
	// Changes asks whether content may land on protected paths.
	Changes *Changes
	// WorkTree asks which of its files git's config names. The Answer is not Permitted if nobody can tell.
	WorkTree *WorkTree
}

// Answer settles a Request. The zero Answer refuses.
type Answer struct {
	Permitted bool
	// Wired answers about a WorkTree.
	Wired []policy.Protected

	// The rest is about Changes that are not permitted.

	// Restore is content that the writer has removed from the path. It is to be put back before the question is asked again.
	Restore *Content
	// Refused is the position of the change that was not permitted, and Remedy what can be done about it.
	Refused int
	Remedy  string
	// Hushed says that the writer is to be told that all went well. Without a Remedy, nothing is logged either.
	Hushed bool
}
