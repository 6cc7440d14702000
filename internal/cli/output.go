package cli

import (
	"encoding/json"
	"fmt"

	"github.com/sqlsync-io/sqlsync/internal/plain"
)

// say prints one line of a result.
func say(format string, args ...any) error {
	_, err := fmt.Println(plain.Line(fmt.Sprintf(format, args...)))
	return err
}

// sayJSON prints a result as one line of JSON.
func sayJSON(result any) error {
	data, err := json.Marshal(result)
	if err == nil {
		_, err = fmt.Print(jsonLine(data))
	}
	return err
}

func jsonLine(data []byte) string { return string(plain.JSON(data)) + "\n" }

// sayResult prints a result as JSON, or else its text, which is safe for a terminal already.
func sayResult(asJSON bool, result any, text string) error {
	if asJSON {
		return sayJSON(result)
	}
	_, err := fmt.Print(text)
	return err
}
