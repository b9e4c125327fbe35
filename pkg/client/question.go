package client

import (
	"context"
	"encoding/binary"
	"encoding/hex"
	"errors"

	"github.com/onceward/onceward/internal/task"
	"github.com/onceward/onceward/internal/wire"
)

// derivedSeq is the least number that stands for a question on a server that numbers none. No task has so many events.
const derivedSeq = 1 << 40

// questionOf derives such a number from the question's message.
func questionOf(r wire.Reply) int64 {
	var id string
	var content []byte
	if r.Message != nil {
		id = r.Message.ID
		content, _ = wire.Marshal(r.Message.Parts) // what was read as JSON can be written as JSON
	}
	sum := task.Derive("question", id, string(content))
	return derivedSeq | int64(binary.BigEndian.Uint64(sum[8:])%derivedSeq)
}

// answerKey makes the same answer to the same question one intent, from any outbox. Its output may never change.
func answerKey(in *intent) string {
	digest := in.digest()
	return task.Derive("answer", in.TaskID, hex.EncodeToString(digest[:])).String()
}

// checkQuestion does for a server that numbers no questions what the others do themselves.
func (d *delivery) checkQuestion(ctx context.Context, conn *wire.Conn) error {
	if d.Message.Answers < derivedSeq || d.Unsure {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, d.config.Timeout)
	defer cancel()
	r, err := conn.Get(ctx, d.TaskID)
	if err != nil || taskOf(r).Seq == d.Message.Answers {
		return err
	}
	// Another client may have sent this very answer since the entry was read.
	if e, err := d.outbox.load(ctx, d.Key); err != nil {
		return final{err}
	} else if e.Version != d.Version {
		d.Record = e.Record
		return errors.New("another client is sending the same answer")
	}
	return final{&Refusal{Cause: ErrStaleAnswer, TaskID: d.TaskID, Text: "The question is not open. Read the task to see what it needs now."}}
}
