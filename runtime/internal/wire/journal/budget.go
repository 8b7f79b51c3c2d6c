package journal

import "time"

const (
	// SmallFile is the size up to which a file of the host's is always kept.
	SmallFile = 1 << 20
	// HostBudget is for copies of the host's larger files. Links and reflinks cost nothing of it.
	HostBudget = 2 << 30
	// OwnBudget is for the run's own versions, which only checkpoints need. It is apart from the
	// host's, so that a sandbox cannot use that up with files of its own.
	OwnBudget = 1 << 30

	// Results are copies of files as the run left them. They let a diff show the run's version after
	// someone has edited it. They are rationed, so that unpacking an archive is not slowed.
	resultBudget     = 128 << 20
	resultBurst      = 400
	resultsPerSecond = 20
)

// budget is how much more a run may keep.
type budget struct {
	host, own, resultBytes int64
	results                int
	refilled               time.Time
	// charged holds the files that the host's budget has paid for. Their later versions are the run's.
	charged map[ID]bool
}

func newBudget(now time.Time) budget {
	return budget{host: HostBudget, own: OwnBudget, resultBytes: resultBudget, results: resultBurst, refilled: now}
}

// whose is the budget that pays for a content.
type whose int

const (
	hosts whose = iota
	runs
)

// spend pays for a content, if there is enough left.
func (b *budget) spend(owner whose, s *State) bool {
	switch {
	case owner == runs && s.Size <= b.own:
		b.own -= s.Size
	case owner == hosts && s.Size <= SmallFile:
	case owner == hosts && s.Size <= b.host:
		if b.host -= s.Size; b.charged == nil {
			b.charged = map[ID]bool{}
		}
		b.charged[s.ID] = true
	default:
		return false
	}
	return true
}

// unhurried reports that the run is changing few files, so each can be given more care.
func (b *budget) unhurried() bool {
	if earned := int(time.Since(b.refilled) * resultsPerSecond / time.Second); earned > 0 {
		b.results, b.refilled = min(b.results+earned, resultBurst), time.Now()
	}
	return b.results > 0
}

func (b *budget) spendResult(size int64) bool {
	if size > SmallFile || size > b.resultBytes || !b.unhurried() {
		return false
	}
	b.results--
	b.resultBytes -= size
	return true
}

// known remembers how the run left the files that it wrote. It forgets the oldest, which costs only
// a copy that was not needed.
type known struct {
	// epoch counts the checkpoints.
	epoch       uint32
	recent, old map[ID]stamp
}

type stamp struct {
	size, modified int64
	epoch          uint32
}

func (k *known) add(s *State) {
	const generation = 1 << 15
	if k.recent == nil || len(k.recent) >= generation {
		k.old, k.recent = k.recent, map[ID]stamp{}
	}
	k.recent[s.ID] = stamp{s.Size, s.Modified, k.epoch}
}

func (k *known) find(id ID) (stamp, bool) {
	found, ok := k.recent[id]
	if !ok {
		found, ok = k.old[id]
	}
	return found, ok
}

func (k *known) forget(id ID) {
	delete(k.recent, id)
	delete(k.old, id)
}

// wrote reports whether the file is as the run left it, and whether that was since the last checkpoint.
func (k *known) wrote(s *State) (ever, now bool) {
	found, ok := k.find(s.ID)
	ever = ok && found.size == s.Size && found.modified == s.Modified
	return ever, ever && found.epoch == k.epoch
}

// entered reports whether a folder has been described or made since the last checkpoint.
func (k *known) entered(id ID) bool {
	found, ok := k.find(id)
	return ok && found.epoch == k.epoch
}
