package source

// ErrorHandler decides whether a connector is started again after Init or Traverse has failed.
// It is not asked about errors that are marked with connection.Fatal.
type ErrorHandler interface {
	// Retry is given the number of failures in a row, counted from one.
	Retry(err error, failures int) bool
}

// GiveUpAfter gives up at that many failures in a row.
type GiveUpAfter int

// Retry implements ErrorHandler.
func (n GiveUpAfter) Retry(_ error, failures int) bool { return failures < int(n) }

// Both retries for as long as each of two handlers does. A nil one always does.
func Both(a, b ErrorHandler) ErrorHandler { return both{a, b} }

type both [2]ErrorHandler

func (handlers both) Retry(err error, failures int) bool {
	for _, h := range handlers {
		if h != nil && !h.Retry(err, failures) {
			return false
		}
	}
	return true
}
