package once

import (
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"iter"
	"strconv"
	"time"

	"github.com/onceward/onceward/internal/store/claims"
)

// A key is listed from its claim until nothing about it is unknown, so that a run which is killed is on the list too.
// The list is spread over several partition keys, since every call writes to it.
const listShards, listPage = 16, 100

// Doubt is a key that waits to be settled.
type Doubt struct {
	// HTTP says that the key is a [Middleware]'s, whose result is a [Response].
	HTTP bool `json:"http"`
	InDoubtError
}

// Doubts yields the keys of all calls in the store that are in doubt, in no set order. It ends after an error.
// It never scans a table.
//
// A doubt that the first release stored does not say whose it is until a call meets it. Before that a table does not list
// it, and a file lists it with no Name, Namespace, Caller or Downstream.
func (s *Store) Doubts(ctx context.Context) iter.Seq2[Doubt, error] {
	return func(yield func(Doubt, error) bool) {
		if s.claims() == nil {
			yield(Doubt{}, errNoStore)
			return
		}
		for shard := range listShards {
			for after, more := "", true; more; {
				ids, err := s.claims().Unfinished(ctx, listSpace(shard), after, listPage)
				if err != nil {
					yield(Doubt{}, unavailable(err))
					return
				}
				for _, after = range ids {
					if d, open, err := s.listed(ctx, after); (open || err != nil) && (!yield(d, err) || err != nil) {
						return
					}
				}
				more = len(ids) == listPage
			}
		}
		s.unlisted(ctx, yield)
	}
}

// unlisted yields the doubts whose records name no owner, if the store can find them.
func (s *Store) unlisted(ctx context.Context, yield func(Doubt, error) bool) {
	file, ok := s.claims().(claims.Selector)
	if !ok {
		return
	}
	o, _ := Options{KeyTTL: Forever}.withDefaults() // these are valid, and leave it to each record when its repeats end
	unknown := slot{Options: o}
	records, err := file.Select(ctx, func(r claims.Record) bool {
		// An outbox may share the file. Its open records hold a message, and a call's hold nothing.
		isCall := r.State == claims.Unrecorded || (len(r.Data) == 0 && r.Payload.Size == 0)
		return isCall && r.Owner == nil && unknown.inDoubt(r, o.now())
	})
	if err != nil {
		yield(Doubt{}, unavailable(err))
	}
	for _, r := range records {
		if unknown.key = r.Key; !yield(Doubt{InDoubtError: *unknown.doubt(r)}, nil) {
			return
		}
	}
}

// listed returns the doubt behind an ID on the list, if there is one.
func (s *Store) listed(ctx context.Context, id string) (_ Doubt, open bool, _ error) {
	var key claims.Key
	digits := hex.EncodedLen(len(key.Space))
	if _, err := hex.Decode(key.Space[:], []byte(id[:min(digits, len(id))])); err != nil || len(id) <= digits {
		return Doubt{}, false, unavailable(fmt.Errorf("the listing %q is %w", id, claims.ErrFormat))
	}
	key.ID = id[digits:]
	r, err := s.claims().Read(ctx, key)
	switch {
	case errors.Is(err, claims.ErrNotFound), err == nil && r.Owner == nil:
		return Doubt{}, false, nil
	case err != nil:
		return Doubt{}, false, unavailable(err)
	}
	o := r.Owner
	slot, err := newSlot(s, Options{Namespace: string(o.Namespace), KeyTTL: o.KeyTTL, Settle: o.Settle}, string(o.Name), string(o.Caller), key.ID)
	if err != nil {
		return Doubt{}, false, err
	}
	return Doubt{HTTP: o.HTTP, InDoubtError: *slot.doubt(r)}, slot.inDoubt(r, slot.now()), nil
}

func listSpace(shard int) claims.Space { return claims.NewSpace("once-open", strconv.Itoa(shard)) }

// list has w put its record on the list or take it off, unless that is so already.
func (s *slot) list(w *claims.Write, open bool) {
	switch listed := w.Record.Owner != nil; {
	case open && !listed:
		w.Listing = claims.List
	case !open && listed:
		w.Listing = claims.Unlist
	}
	w.ListAs = claims.Key{
		Space: listSpace(int(s.downstream[len(s.downstream)-2]^s.downstream[len(s.downstream)-1]) % listShards),
		ID:    hex.EncodeToString(s.key.Space[:]) + s.key.ID,
	}
	if w.Record.Owner = nil; open {
		w.Record.Owner = &claims.Owner{
			Namespace: []byte(s.Namespace), Name: []byte(s.name), Caller: []byte(s.caller), HTTP: s.http,
			KeyTTL: s.keyTTL(), Settle: s.Settle, Retention: s.Retention, Tombstone: s.Tombstone,
		}
	}
}

func (s *slot) keyTTL() time.Duration {
	if s.atomic {
		return 0
	}
	return s.KeyTTL
}

// report returns a doubt that a call has met, and lists it if the list does not show it: its record has no owner, or
// one whose KeyTTL would let it run again.
func (s *slot) report(ctx context.Context, r claims.Record) *InDoubtError {
	if r.Owner == nil || r.Owner.KeyTTL != s.keyTTL() {
		w := claims.Write{Record: r, Now: s.now()}
		w.Record.Version++
		s.list(&w, true)
		_ = s.store.Commit(ctx, r, w) // the caller learns of the doubt all the same, and the next call tries again
	}
	return s.doubt(r)
}

// inherit fills the options that a resolver has left unset from the call whose doubt it settles.
func (s *slot) inherit(o *claims.Owner) {
	s.Settle = cmp.Or(s.given.Settle, o.Settle)
	s.Retention, s.Tombstone = cmp.Or(s.given.Retention, o.Retention), cmp.Or(s.given.Tombstone, o.Tombstone)
}
