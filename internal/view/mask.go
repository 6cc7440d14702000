package view

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"hash"

	"github.com/sqlsync-io/sqlsync/event"
)

const (
	// hashDigits holds 128 bits, so that distinct keys stay distinct.
	hashDigits = 32
	redacted   = "***"
)

func maskedType(engine event.Engine) event.Type {
	t := event.Type{Kind: event.KindText, Size: hashDigits}
	switch engine {
	case event.Postgres:
		t.Native, t.Base = "character varying(32)", "varchar"
	case event.MySQL, event.MariaDB:
		t.Native, t.Charset = "varchar(32)", "utf8mb4"
	case event.SQLite:
		t.Native, t.Size = "TEXT", 0
	}
	return t
}

// masker hides values, on one goroutine.
type masker struct {
	mac     hash.Hash
	scratch [sha256.Size]byte
}

func newMasker(secret []byte) *masker { return &masker{mac: hmac.New(sha256.New, secret)} }

// append adds a value to a row, as its column is shown.
func (m *masker) append(row event.Row, v event.Value, from origin) event.Row {
	if from.mask == "" || !v.HasData() {
		return row.Append(v)
	}
	class := event.Plain
	if v.Class != event.Plain {
		class = event.Text
	}
	if from.mask == Redact {
		return row.AppendString(class, redacted)
	}
	if from.padded {
		v.Data = bytes.TrimRight(v.Data, " ")
	}
	m.mac.Reset()
	m.mac.Write(append(m.scratch[:0], byte(v.Class))) // to SQLite, 7 and '7' can be different keys
	m.mac.Write(v.Data)
	return hex.AppendEncode(row.AppendHeader(class, hashDigits), m.mac.Sum(m.scratch[:0])[:hashDigits/2])
}
