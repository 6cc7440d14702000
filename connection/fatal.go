package connection

import "errors"

type fatalError struct{ error }

func (e fatalError) Unwrap() error { return e.error }

type rejectedError struct{ error }

func (e rejectedError) Unwrap() error { return e.error }

// Fatal marks an error that retrying cannot help. It leaves nil alone.
func Fatal(err error) error {
	if err == nil {
		return nil
	}
	return fatalError{err}
}

// Rejected marks a server's refusal of credentials, settings or a name. On a connection that has
// never been alive that is a mistake in the configuration, and fatal. Later it is more likely a
// change in progress, such as a password rotation, and is retried. It leaves nil alone.
func Rejected(err error) error {
	if err == nil {
		return nil
	}
	return rejectedError{err}
}

// IsFatal reports whether the error is marked with Fatal.
func IsFatal(err error) bool { return errors.As(err, new(fatalError)) }

// IsRejected reports whether the error is marked with Rejected.
func IsRejected(err error) bool { return errors.As(err, new(rejectedError)) }
