package embedded

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"go.etcd.io/bbolt"

	"github.com/onceward/onceward/internal/store/claims"
	"github.com/onceward/onceward/internal/store/ddb"
	"github.com/onceward/onceward/internal/task"
)

// This file keeps claims in one local file.

var (
	// An item's key starts with its kind. Its value is the format, the time to live and the body.
	items = []byte("claims.items")
	// An entry of expiry is a time to live followed by an item's key.
	expiry = []byte("claims.expiry")
)

const (
	recordKind, payloadKind, listKind = 'r', 'p', 'u'

	headerBytes = 1 + 8
	// sweepBatch exceeds what one write adds, so a backlog of overdue items shrinks.
	sweepBatch = 32
)

type claimStore struct{ file *Registry }

// OpenClaims opens the file at path, and makes it and its directory if they are missing.
func OpenClaims(path string) (claims.Store, error) {
	file, err := Open(path, Options{})
	if err != nil {
		return nil, err
	}
	err = file.Update(context.Background(), nil, func(tx *bbolt.Tx) error {
		_, err1 := tx.CreateBucketIfNotExists(items)
		_, err2 := tx.CreateBucketIfNotExists(expiry)
		return errors.Join(err1, err2)
	})
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return &claimStore{file}, nil
}

func (s *claimStore) Close() error { return s.file.Close() }

func (s *claimStore) Claim(ctx context.Context, w claims.Write) error { return s.write(ctx, nil, w) }

func (s *claimStore) Commit(ctx context.Context, prev claims.Record, w claims.Write) error {
	return s.write(ctx, &prev, w)
}

func (s *claimStore) write(ctx context.Context, prev *claims.Record, w claims.Write) error {
	body, err := w.Encode()
	if err != nil {
		return err
	}
	if w.Atomic != nil {
		return claims.ErrNoAtomic
	}
	r := w.Record
	return s.file.Update(ctx, func(tx *bbolt.Tx) error {
		switch current, err := read(tx, r.Key); {
		case prev == nil && errors.Is(err, claims.ErrNotFound):
			return nil
		case err != nil:
			return err
		case prev == nil || current.Version != prev.Version || current.Run != prev.Run:
			return &claims.Conflict{Current: current}
		}
		return nil
	}, func(tx *bbolt.Tx) error {
		err := errors.Join(sweep(tx, w.Now), put(tx, itemKey(recordKind, r.Key), body, r.ForgetAt))
		if len(w.Payload) > 0 {
			err = errors.Join(err, put(tx, payloadKey(r), w.Payload, w.PayloadUntil))
		}
		switch w.Listing {
		case claims.List:
			err = errors.Join(err, put(tx, itemKey(listKind, w.Listed()), nil, 0))
		case claims.Unlist:
			err = errors.Join(err, remove(tx, itemKey(listKind, w.Listed())))
		}
		return err
	})
}

func (s *claimStore) Read(ctx context.Context, key claims.Key) (r claims.Record, err error) {
	if err := key.Check(); err != nil {
		return r, err
	}
	err = s.file.View(ctx, func(tx *bbolt.Tx) error {
		r, err = read(tx, key)
		return err
	})
	return r, err
}

func (s *claimStore) Payload(ctx context.Context, r claims.Record) (data []byte, err error) {
	err = s.file.View(ctx, func(tx *bbolt.Tx) error {
		data, err = get(tx, payloadKey(r), claims.ErrPayloadGone)
		return err
	})
	return data, err
}

func (s *claimStore) Unfinished(ctx context.Context, space claims.Space, after string, limit int) (ids []string, err error) {
	if err := ddb.CheckLimit(limit); err != nil {
		return nil, err
	}
	prefix := itemKey(listKind, claims.Key{Space: space})
	err = s.file.View(ctx, func(tx *bbolt.Tx) error {
		c := tx.Bucket(items).Cursor()
		for k, v := c.Seek(slices.Concat(prefix, []byte(after), []byte{0})); bytes.HasPrefix(k, prefix) && len(ids) < limit; k, v = c.Next() {
			if err := checkFormat(v); err != nil {
				return err
			}
			ids = append(ids, string(k[len(prefix):]))
		}
		return nil
	})
	return ids, err
}

func itemKey(kind byte, key claims.Key) []byte {
	return slices.Concat([]byte{kind}, key.Space[:], []byte(key.ID))
}

// payloadKey joins with a byte that UTF-8 never holds.
func payloadKey(r claims.Record) []byte {
	return slices.Concat(itemKey(payloadKind, r.Key), []byte{0xff}, []byte(r.Payload.ID))
}

func read(tx *bbolt.Tx, key claims.Key) (claims.Record, error) {
	body, err := get(tx, itemKey(recordKind, key), claims.ErrNotFound)
	if err != nil {
		return claims.Record{}, err
	}
	return claims.Decode(key, body)
}

func checkFormat(value []byte) error {
	if len(value) < headerBytes || value[0] != claims.Format {
		return fmt.Errorf("an item is %w", claims.ErrFormat)
	}
	return nil
}

func get(tx *bbolt.Tx, key []byte, missing error) ([]byte, error) {
	value := tx.Bucket(items).Get(key)
	if value == nil {
		return nil, missing
	}
	if err := checkFormat(value); err != nil {
		return nil, err
	}
	return bytes.Clone(value[headerBytes:]), nil
}

func put(tx *bbolt.Tx, key, body []byte, ttl task.Time) error {
	at := binary.BigEndian.AppendUint64(nil, uint64(ttl))
	err := errors.Join(remove(tx, key), tx.Bucket(items).Put(key, slices.Concat([]byte{claims.Format}, at, body)))
	if err != nil || ttl == 0 {
		return err
	}
	return tx.Bucket(expiry).Put(slices.Concat(at, key), []byte{claims.Format})
}

func remove(tx *bbolt.Tx, key []byte) error {
	old := tx.Bucket(items).Get(key)
	if len(old) < headerBytes {
		return nil
	}
	return errors.Join(tx.Bucket(expiry).Delete(slices.Concat(old[1:headerBytes], key)), tx.Bucket(items).Delete(key))
}

// sweep stands in for DynamoDB's time to live.
func sweep(tx *bbolt.Tx, now task.Time) error {
	for range sweepBatch {
		entry, _ := tx.Bucket(expiry).Cursor().First()
		if entry == nil || task.Time(binary.BigEndian.Uint64(entry)) > now {
			break
		}
		if err := remove(tx, bytes.Clone(entry[8:])); err != nil {
			return err
		}
	}
	return nil
}
