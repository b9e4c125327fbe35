package store

import (
	"github.com/onceward/onceward/internal/task"
)

// Listing is what the list index knows of a task.
type Listing struct {
	Key       task.Key
	State     task.State
	ContextID string
	StatusAt  task.Time
	ExpiresAt task.Time // zero until retention starts
}

// Position is a place in a list's order.
type Position struct {
	StatusAt task.Time
	ID       string
}

// Query selects one caller's tasks.
type Query struct {
	Caller string
	// Now leaves out the tasks whose ExpiresAt is set and at most Now.
	Now task.Time
	// State and ContextID must match unless they are empty.
	State     task.State
	ContextID string
	// Since leaves out the tasks whose StatusAt is earlier.
	Since task.Time
	// After, if set, starts the page behind that position.
	After *Position
	// Limit is the page's size, at least 1.
	Limit int
	// Count is how far Listed.Total counts. Each match that is counted is an index entry read.
	Count int
}

// Listed is one page of a list. No task is in it twice.
type Listed struct {
	Listings []Listing
	// More is set when matches follow the last listing.
	More bool
	// Total counts the matches on this page and those that follow, up to the query's Count.
	Total int
}
