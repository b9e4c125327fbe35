// Package wire holds the JSON of A2A 0.1, 0.3 and 1.0, and translates it to and from package task.
// It knows neither HTTP nor the service, so that the server, webhooks and clients can share it.
//
// Input has one lenient shape for all dialects, which is what lets a retry change dialect and still
// replay. Output has one exact shape for each. Users' JSON stays as bytes both ways, so numbers stay exact.
package wire

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/onceward/onceward/internal/task"
)

// MaxBodyBytes has room for the largest message with every byte as a six-byte escape, and its envelope.
const MaxBodyBytes = 6*task.MaxValueBytes + 1<<20

// maxDepth has room for the envelope. The exact limit on users' data is held by task.Message.Check.
const maxDepth = task.MaxDepth + 8

// BodyTooLarge is the error for a body past MaxBodyBytes.
func BodyTooLarge() *Error {
	return &Error{Kind: OversizedBody, Cause: task.TooLarge, Text: fmt.Sprintf(
		"The request body is past the limit of %d MiB, and a message may hold 2 MiB. Send a large file as a URL part.", MaxBodyBytes>>20)}
}

func tooLarge(format string, args ...any) *Error {
	return ErrorOf(task.Refuse(task.TooLarge, format, args...))
}

// Read returns r's [Text] as one JSON value that every parser reads alike. If it is no such value, the text
// comes with the error, so that a reply can still name the request.
func Read(r io.Reader) ([]byte, error) {
	body, err := io.ReadAll(io.LimitReader(r, MaxBodyBytes+1))
	switch {
	case len(body) > MaxBodyBytes:
		return nil, BodyTooLarge()
	case err != nil:
		return nil, Errorf(ParseError, "The request body was cut short. Send it again.")
	}
	if body, err = Text(body); err != nil {
		return body, Errorf(ParseError, "The request body has %v. Save it as UTF-8, and send binary content as base64.", err)
	}
	return body, check(body)
}

// Text returns UTF-8, or UTF-16 that starts with a byte order mark, as UTF-8 with no mark.
func Text(raw []byte) ([]byte, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), raw)
	// The decoder passes invalid UTF-8 on, and puts U+FFFD for invalid UTF-16, which would make two keys one.
	if !utf8.Valid(raw) {
		if at := bytes.IndexRune(text, utf8.RuneError); at >= 0 {
			err = fmt.Errorf("invalid UTF-8 at %s, or UTF-16 with an unpaired surrogate or U+FFFD there", position(text, at))
		}
	}
	return text, err
}

const space = " \t\r\n"

func check(body []byte) error {
	if len(bytes.TrimLeft(body, space)) == 0 {
		return Errorf(ParseError, "The request body is empty. Send a JSON object.")
	}
	if err := checkMembers(body); err != nil {
		return err
	}
	dec := jsontext.NewDecoder(bytes.NewBuffer(body))
	for first := true; first || dec.StackDepth() > 0; first = false {
		if _, err := dec.ReadToken(); err != nil {
			return syntaxError(body, err)
		}
		if dec.StackDepth() > maxDepth {
			return tooLarge("The request nests JSON deeper than the limit of %d levels, at %s. Flatten it.", task.MaxDepth, position(body, int(dec.InputOffset())-1))
		}
	}
	if rest := bytes.TrimLeft(body[dec.InputOffset():], space); len(rest) > 0 {
		return Errorf(ParseError, "More follows the JSON value at %s. Send one value in each request.", position(body, len(body)-len(rest)))
	}
	return nil
}

func syntaxError(body []byte, err error) error {
	syntax, ok := errors.AsType[*jsontext.SyntacticError](err)
	if !ok || errors.Is(err, io.ErrUnexpectedEOF) {
		return Errorf(ParseError, "The request body is not valid JSON: it ends early, at %s. Send all of it.", position(body, len(body)))
	}
	at := position(body, int(syntax.ByteOffset))
	if errors.Is(err, jsontext.ErrDuplicateName) {
		return Errorf(ParseError, "The request has the duplicate key %s at %s (%s). Give each key once.",
			Quote(syntax.JSONPointer.LastToken()), Quote(string(syntax.JSONPointer)), at)
	}
	if bytes.HasPrefix(body[min(int(syntax.ByteOffset), len(body)):], []byte{0}) {
		return Errorf(ParseError, "The request body has a zero byte at %s, as UTF-32 has, and UTF-16 with no byte order mark. Save it as UTF-8.", at)
	}
	return Errorf(ParseError, "The request body is not valid JSON at %s: %v.", at, syntax.Err)
}

func position(body []byte, offset int) string {
	before := body[:min(offset, len(body))]
	line := before[bytes.LastIndexByte(before, '\n')+1:]
	return fmt.Sprintf("line %d, column %d", bytes.Count(before, []byte("\n"))+1, utf8.RuneCount(line)+1)
}
