package task

import (
	"encoding/json"
	"errors"
	"math/big"
	"strings"
	"sync"
	"testing"
	"time"
)

type (
	money  struct{ cents int }
	payer  struct{ ID string }
	payee  struct{ ID string }
	billed struct {
		time.Time
		cents int
	}
	// message has the fields that protoc-gen-go generates.
	message struct {
		state         struct{ info *int }
		Cents         int
		unknownFields []byte
		sizeCache     int32
	}
)

func (b billed) MarshalJSON() ([]byte, error) { return json.Marshal([]any{b.Time, b.cents}) }
func (*message) ProtoReflect()                {}

func TestWhatJSONLosesIsNamed(t *testing.T) {
	type transfer struct {
		payer
		payee
	}
	type shadow struct {
		payer
		ID string
	}
	type dated struct {
		time.Time
		Cents int
	}
	for want, v := range map[string]any{
		"money.cents is unexported":  money{100},
		"[]task.money: task.mon":     []money{{}},
		"errorString.s":              map[string]any{"a": []any{errors.New("x")}},
		"payer.ID and task.payee.ID": transfer{},
		"payer.ID and task.shadow":   &shadow{},
		"dated.Cents is left out":    dated{},
		"payer.ID: a string is not":  payer{"\xff"},
		"a key of a map[string]int":  map[string]int{"\xff": 1},
		"message.unknownFields":      &message{unknownFields: []byte{1}},
		"big.Int.neg":                map[string]big.Int{"a": *big.NewInt(1)}, // its method needs an address
	} {
		if err := CheckLossless(v); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%T: got %v, want %q", v, err, want)
		}
	}
}

func TestWhatJSONHoldsPasses(t *testing.T) {
	type order struct {
		sync.Mutex
		*payer
		Cache money `json:"-"`
		Sum   big.Int
		At    struct{ time.Time }
		Note  any
		_     int
	}
	for _, v := range []any{
		nil, "é", []byte{0xff}, json.RawMessage(`{}`), time.Now(), big.NewInt(1), billed{cents: 1}, &billed{}, &order{}, &order{payer: &payer{"a"}},
		&message{state: struct{ info *int }{new(1)}, sizeCache: 4},
	} {
		if err := CheckLossless(v); err != nil {
			t.Error(err)
		}
	}
}
