package wire

// Request is a question from init that a trapped call waits on. Its message's ID is of init's own
// numbering, and comes back with the Answer. One of the pointers is set.
type Request struct {
	// Program is the name that the caller goes by, which it can choose.
	Program string
	// Withdrawn says that the caller of the request with this ID is gone. It gets no Answer.
	Withdrawn bool

	// Refused asks whether the person lifts a refusal. If they do, a Replan comes before the Answer.
	Refused *Denial
}

// Answer settles a Request. The zero Answer refuses.
type Answer struct {
	Permitted bool
}
