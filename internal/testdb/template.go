package testdb

import (
	"fmt"
	"os"
	"path/filepath"
)

// templateVersion must grow whenever a flavor initializes data directories differently.
const templateVersion = 1

// fillDataDir copies a cached data directory, which is many times quicker than initializing one.
func (s *Instance) fillDataDir(daemon string) error {
	program, err := os.Stat(daemon)
	if err != nil {
		return err
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return err
	}
	name := fmt.Sprintf("%s-v%d-%d-%d", s.Engine, templateVersion, program.Size(), program.ModTime().Unix())
	template := filepath.Join(cache, "sqlsync-test", "templates", name)
	if err := os.Mkdir(s.DataDir, 0o700); err != nil {
		return err
	}
	if _, err := os.Stat(template); err == nil {
		return os.CopyFS(s.DataDir, os.DirFS(template))
	}
	if err := s.flavor.initialize(s); err != nil {
		return err
	}
	return saveTemplate(s.DataDir, template)
}

// saveTemplate publishes a copy by renaming it, because test processes race to make the first.
func saveTemplate(dataDir, template string) error {
	draft := fmt.Sprintf("%s.%s", template, filepath.Base(filepath.Dir(dataDir)))
	if err := os.CopyFS(draft, os.DirFS(dataDir)); err != nil {
		return err
	}
	if err := os.Rename(draft, template); err != nil && !os.IsExist(err) {
		return err
	}
	return os.RemoveAll(draft)
}
