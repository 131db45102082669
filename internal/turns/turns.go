// Package turns lets work with the same key run one piece at a time, in order of arrival.
package turns

import "sync"

// Turns keeps a queue for each key. The zero value is ready.
type Turns struct {
	mu sync.Mutex
	// last is closed when the newest in a key's queue is done.
	last map[string]chan struct{}
}

// Taken reports whether anyone is in the queue of key.
func (t *Turns) Taken(key string) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.last[key] != nil
}

// Take joins the queue of key. wait returns when all who joined earlier are
// done; done must be called after it, and may be called again. The empty key
// has no queue.
func (t *Turns) Take(key string) (wait, done func()) {
	if key == "" {
		return func() {}, func() {}
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.last == nil {
		t.last = map[string]chan struct{}{}
	}
	before, mine := t.last[key], make(chan struct{})
	t.last[key] = mine
	wait = func() {
		if before != nil {
			<-before
		}
	}
	return wait, sync.OnceFunc(func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		if t.last[key] == mine {
			delete(t.last, key)
		}
		close(mine)
	})
}

// Lock waits for its turn at key, and returns the function that ends it.
func (t *Turns) Lock(key string) (unlock func()) {
	wait, done := t.Take(key)
	wait()
	return done
}
