package policy

// InPrivate reports whether absPath lies in one of the sandbox's own folders, such as its HOME or
// its temporary folder, and not in a folder of the host's that is granted below one.
func (p *Plan) InPrivate(absPath string) bool {
	h := p.match().find(absPath, false)
	return h.inPrivate()
}
