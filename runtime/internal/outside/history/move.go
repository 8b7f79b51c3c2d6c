package history

// lifted is a thing with all that is known to lie in it, on its way to another path.
type lifted struct {
	thing *thing
	kids  map[string]*lifted
}

// lift empties a slot and those below it.
func (m *model) lift(s *slot, when int64) *lifted {
	if t := s.now; t != nil && t.folder && t.home != nil {
		m.moved[t] = m.firstMove(s, when)
	}
	return m.liftBelow(s)
}

func (m *model) liftBelow(s *slot) *lifted {
	l := &lifted{thing: s.now}
	for name, kid := range s.kids {
		if kid.known {
			if l.kids == nil {
				l.kids = map[string]*lifted{}
			}
			l.kids[name] = m.liftBelow(kid)
		}
	}
	// What came and went leaves no trace, so that temporary files take no memory.
	if s.now, s.known = nil, true; s.base == nil && len(s.kids) == 0 && !s.mixed {
		delete(s.parent.kids, s.name)
		m.slots--
	}
	return l
}

func (m *model) put(s *slot, l *lifted) {
	s.now, s.known = l.thing, true
	// Whatever else a folder has brought along is yet to be met.
	for _, kid := range s.kids {
		kid.forget()
	}
	for name, kid := range l.kids {
		m.put(m.kid(s, name), kid)
	}
}

func (s *slot) forget() {
	s.now, s.known = nil, false
	for _, kid := range s.kids {
		kid.forget()
	}
}

// firstMove is the earliest time at which a folder at or above s moved, or else the one given.
func (m *model) firstMove(s *slot, otherwise int64) int64 {
	for ; s != nil; s = s.parent {
		if when, ok := m.moved[s.now]; ok {
			otherwise = min(otherwise, when)
		}
	}
	return otherwise
}
