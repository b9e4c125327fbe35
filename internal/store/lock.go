package store

// Lock is the lock of a Record that goroutines share, and is held across requests. Unlike a sync.Mutex it
// serves them in order, and waiting for it counts as blocked under testing/synctest.
type Lock chan struct{}

// NewLock returns a lock that is free.
func NewLock() Lock { return make(Lock, 1) }

// Lock waits for the caller's turn.
func (t Lock) Lock() { t <- struct{}{} }

// Unlock ends it.
func (t Lock) Unlock() { <-t }
