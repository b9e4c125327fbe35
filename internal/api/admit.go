package api

import (
	"fmt"
	"mime"
	"slices"
	"strings"

	"github.com/onceward/onceward/internal/task"
	"github.com/onceward/onceward/internal/wire"
)

// parseSend reads a send and holds it to the deployment's rules. Those can change between a send and its
// retry, so a message that was accepted before is let through: a replay stores nothing.
func (c *call) parseSend() (wire.Send, error) {
	parse := wire.ParseSend10
	switch c.dialect {
	case task.V01:
		parse = wire.ParseSend01
	case task.V03:
		parse = wire.ParseSend03
	}
	req, err := parse(c.params)
	c.params = nil // req has its own copy of what may be megabytes
	c.about(req.TaskID)
	if err != nil {
		return req, err
	}
	refusal := c.checkWebhook(req.Subscription, wire.PushInSend10)
	if refusal == nil && c.dialect == task.V10 {
		refusal = c.checkInputModes(req.Message.Parts)
	}
	if refusal == nil {
		return req, nil
	}
	req.Subscription = nil
	if replay, err := c.Service.Replays(c.r.Context(), c.sendOf(req)); replay || err != nil {
		return req, err
	}
	return req, refusal
}

func (c *call) sendOf(req wire.Send) Send {
	return Send{
		Caller: c.caller, Dialect: req.Dialect, TaskID: req.TaskID, ContextID: req.ContextID,
		Message: req.Message, Subscription: req.Subscription,
	}
}

func (c *call) checkWebhook(s *task.Subscription, prefix string) error {
	if s == nil || c.CheckWebhook == nil {
		return nil
	}
	if err := c.CheckWebhook(s.URL); err != nil {
		return task.Invalid("The push config's url is not allowed: %v. Give another address.", err).In(prefix + "url")
	}
	return nil
}

// checkInputModes refuses a part whose own media type is in none of the modes that the agent declares.
func (c *call) checkInputModes(parts []task.Part) error {
	if len(c.Card.DefaultInputModes) == 0 {
		return nil
	}
	var modes []string
	for _, card := range c.cards() {
		modes = append(modes, card.DefaultInputModes...)
		for i := range card.Skills {
			modes = append(modes, card.Skills[i].InputModes...)
		}
	}
	// A mode such as "text" or "file" is no media type, and says nothing of which ones are taken.
	if slices.ContainsFunc(modes, func(mode string) bool { return !strings.Contains(mode, "/") }) {
		return nil
	}
	for i := range parts {
		if given := parts[i].MediaType; given != "" && !slices.ContainsFunc(modes, func(mode string) bool { return covers(mode, given) }) {
			e := wire.Errorf(wire.WrongPartType, "Part %d has the media type %s, which this agent does not take. Send one of: %s.",
				i, wire.Quote(given), strings.Join(slices.Compact(slices.Sorted(slices.Values(modes))), ", "))
			e.Field = fmt.Sprintf("message.parts[%d].mediaType", i)
			return e
		}
	}
	return nil
}

// covers ignores case and parameters, and knows image/* and */*.
func covers(mode, mediaType string) bool {
	mode, _, _ = mime.ParseMediaType(mode)
	mediaType, _, _ = mime.ParseMediaType(mediaType)
	family, _, _ := strings.Cut(mediaType, "/")
	return mode == "*/*" || mode == mediaType || mode == family+"/*"
}
