package ddb

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/onceward/onceward/internal/task"
)

// The fixed parts of keys. Among a task's items the head sorts first.
const (
	TaskPrefix = "task#"
	HeadSK     = "head"
	NotePrefix = "note#"
	PagePrefix = "page#"
)

var (
	escaper   = strings.NewReplacer("%", "%25", "#", "%23")
	unescaper = strings.NewReplacer("%25", "%", "%23", "#")
)

// unescape accepts only what escaper writes, so that no two stored keys name one caller.
func unescape(s string) (string, bool) {
	caller := unescaper.Replace(s)
	return caller, escaper.Replace(caller) == s
}

// TaskPK returns the partition key of a task's items.
func TaskPK(key task.Key) string { return TaskPrefix + escaper.Replace(key.Caller) + "#" + key.ID }

// ParseTaskPK reverses TaskPK.
func ParseTaskPK(pk string) (task.Key, error) {
	rest, prefixed := strings.CutPrefix(pk, TaskPrefix)
	escaped, id, split := strings.Cut(rest, "#")
	caller, ok := unescape(escaped)
	if !prefixed || !split || !ok {
		return task.Key{}, fmt.Errorf("%q is not the partition key of a task", pk)
	}
	return task.Key{Caller: caller, ID: id}, nil
}

// PageSK returns a page's sort key, which sorts as the numbers do.
func PageSK(number int) string { return fmt.Sprintf("%s%010d", PagePrefix, number) }

// NoteSK returns a note's sort key.
func NoteSK(id string) string { return NotePrefix + id }

// timeSign, flipped, makes the unsigned order of times their signed order.
const timeSign = 1 << 63

// ListKey returns the list index's sort key. A caller's keys are adjacent, and sort by time.
func ListKey(caller string, statusAt task.Time) string {
	return fmt.Sprintf("%s#%016x", escaper.Replace(caller), uint64(statusAt)^timeSign)
}

// ParseListKey reverses ListKey.
func ParseListKey(s string) (caller string, statusAt task.Time, err error) {
	escaped, digits, _ := strings.Cut(s, "#")
	caller, ok := unescape(escaped)
	n, err := strconv.ParseUint(digits, 16, 64)
	if !ok || err != nil {
		return "", 0, fmt.Errorf("%q is not a key of the list index", s)
	}
	return caller, task.Time(n ^ timeSign), nil
}

// PastCaller returns a string that sorts after each ListKey of caller, and before those of the next caller.
func PastCaller(caller string) string { return escaper.Replace(caller) + "$" }

// Seconds converts t for the TTL attribute. It rounds up, so that nothing is deleted early.
func Seconds(t task.Time) int64 {
	seconds := int64(t) / 1000
	if t%1000 > 0 {
		seconds++
	}
	return seconds
}
