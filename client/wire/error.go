package wire

import "net/http"

// Code says why a node refuses. It is an error, so that errors.Is can ask for one.
type Code string

func (c Code) Error() string { return string(c) }

// The codes.
const (
	BadRequest      Code = "bad_request"
	BadBookmark     Code = "bad_bookmark"
	BadFilter       Code = "bad_filter"
	Unauthorized    Code = "unauthorized"
	Forbidden       Code = "forbidden"
	NotFound        Code = "not_found"
	NoRecoveryPoint Code = "no_recovery_point"
	Trimmed         Code = "trimmed"
	TooLarge        Code = "too_large"
	Rejected        Code = "rejected"
	TooMany         Code = "too_many"
	Unavailable     Code = "unavailable"
	NotPersisted    Code = "not_persisted"

	// These are for single writes, as TooLarge and BadRequest also are.
	UnknownTable Code = "unknown_table"
	IllTyped     Code = "ill_typed"
)

// statuses has the general code for a status before the particular ones.
var statuses = []struct {
	code   Code
	status int
}{
	{BadRequest, http.StatusBadRequest},
	{BadBookmark, http.StatusBadRequest},
	{BadFilter, http.StatusBadRequest},
	{Unauthorized, http.StatusUnauthorized},
	{Forbidden, http.StatusForbidden},
	{NotFound, http.StatusNotFound},
	{NoRecoveryPoint, http.StatusNotFound},
	{Trimmed, http.StatusGone},
	{TooLarge, http.StatusRequestEntityTooLarge},
	{Rejected, http.StatusUnprocessableEntity},
	{TooMany, http.StatusTooManyRequests},
	{NotPersisted, http.StatusGatewayTimeout},
}

// Status is the HTTP status that goes with the code.
func (c Code) Status() int {
	for _, pair := range statuses {
		if pair.code == c {
			return pair.status
		}
	}
	return http.StatusServiceUnavailable
}

// CodeOf stands in for the code of a refusal that has none.
func CodeOf(status int) Code {
	for _, pair := range statuses {
		if pair.status == status && pair.code != NotPersisted { // a proxy's timeout says less
			return pair.code
		}
	}
	return Unavailable
}

// Error is a node's refusal.
type Error struct {
	Code    Code   `json:"code"`
	Message string `json:"error"`
	// Rejections names the writes for whose sake a publish is Rejected.
	Rejections []Rejection `json:"rejections,omitempty"`
}

func (e *Error) Error() string { return e.Message }

func (e *Error) Unwrap() error { return e.Code }

// Rejection is why one write cannot be taken.
type Rejection struct {
	// Line counts from one.
	Line     int    `json:"line"`
	Sequence uint64 `json:"seq,omitempty"`
	Code     Code   `json:"code"`
	Message  string `json:"error"`
}
