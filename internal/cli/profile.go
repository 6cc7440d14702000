package cli

import (
	"errors"
	"fmt"
	"os"
	"runtime/pprof"
)

const profileVariable = "SQLSYNC_CPUPROFILE"

// profiled calls run, under a CPU profile if the environment names a file for one.
func profiled(run func() error) error {
	path := os.Getenv(profileVariable)
	if path == "" {
		return run()
	}
	file, err := os.Create(path)
	if err != nil {
		return fmt.Errorf("%s: %w", profileVariable, err)
	}
	if err = pprof.StartCPUProfile(file); err == nil {
		err = run()
		pprof.StopCPUProfile()
	}
	return errors.Join(err, file.Close())
}
